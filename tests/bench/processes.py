"""Whole processes, and a project of 1,000 tools to run them on."""

import copy
import functools
import os
import subprocess
import sys
from pathlib import Path

from bench.workload import SCRATCH, contract
from support.projects import write_json

BIN = Path(sys.executable).parent
TOOLS = 1000


def run_process(*command, cwd=SCRATCH, statuses=(0,)):
    """Run to the end, and return the peak memory in MB."""
    # Through a small parent: a child's peak starts from that of the process it was forked from.
    measure = (
        "import os, sys; child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
        "_, status, used = os.wait4(child, 0);"
        "print(os.waitstatus_to_exitcode(status), used.ru_maxrss, file=sys.stderr)"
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
    status, peak = map(int, done.stderr.split()[-2:])
    assert status in statuses, done.stderr
    return peak // (1024 * 1024 if sys.platform == "darwin" else 1024)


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


@functools.cache
def large_project():
    root = SCRATCH / "large"
    for index in range(TOOLS):
        write_json(root / "schemas" / f"tool_{index}.json", varied_contract(index))
    (root / "pyproject.toml").write_text('[tool.toolcheck]\ngenerated = "large_generated"\n')
    run_process(BIN / "toolcheck", "generate", cwd=root)
    return root
