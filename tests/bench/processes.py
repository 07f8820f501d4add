"""Whole processes, and a project of 1,000 tools to run them on."""

import copy
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from bench.workload import SCRATCH, contract
from support.projects import write_json

BIN = Path(sys.executable).parent
TOOLS = 1000


class Used(NamedTuple):
    seconds: float  # of processor time
    megabytes: float  # at the peak


def run_process(*command, cwd=SCRATCH, statuses=(0,)):
    # Through a small parent: a child's peak starts from that of the process it was forked from.
    measure = (
        "import os, sys; child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
        "_, status, used = os.wait4(child, 0);"
        "print(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss,"
        " file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-S", "-c", measure, *map(str, command)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": ""},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=True,
    )
    status, seconds, peak = map(float, done.stderr.split()[-3:])
    assert status in statuses, done.stderr
    return Used(seconds, peak / (1024 * 1024 if sys.platform == "darwin" else 1024))


def two_at_a_time(jobs):
    """Each job's result, by its name. Only for long processes, judged by what they `Used`."""
    with ThreadPoolExecutor(2) as pool:
        futures = {name: pool.submit(job) for name, job in jobs.items()}
    return {name: future.result() for name, future in futures.items()}


def varied_contract(index):
    """Six parameters, one of them a list of objects, and a result. No two tools are alike."""
    tool = copy.deepcopy(contract(f"tool_{index}"))
    line = {"sku": {"type": "string", "maxLength": 20}, f"count_{index}": {"type": "integer"}}
    tool["parameters"]["properties"] |= {
        "channel": {"type": "string", "enum": ["sms", f"other_{index}"], "description": "How."},
        "notify": {"type": "boolean", "default": True, "description": "Whether to tell."},
        "lines": {"type": "array", "items": {"type": "object", "properties": line}},
    }
    return tool


def write_large_project(root):
    for index in range(TOOLS):
        write_json(root / "schemas" / f"tool_{index}.json", varied_contract(index))
    (root / "pyproject.toml").write_text('[tool.toolcheck]\ngenerated = "large_generated"\n')
    return root
