import importlib
import os
import platform
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

# The tests' settings switch off every framework's telemetry.
import conftest  # noqa: F401

ALONE = ("calls", "approvals", "commands", "hostile", "service", "gateway", "http_apis", "export")
# Each of these keeps only one core busy and gives only ratios, so two can run at once.
IN_PAIRS = ("trail", "search", "sources", "growth", "expressions")


def passes(name):
    """A process each, so that none pays for collecting the garbage of another's imports."""
    command = [sys.executable, "-m", "bench", name]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    print(done.stdout, end="", flush=True)
    return done.returncode == 0


if len(names := sys.argv[1:] or (*ALONE, *IN_PAIRS)) == 1:
    started = time.monotonic()
    print(f"{names[0]}: Python {platform.python_version()}, {os.cpu_count()} cores", flush=True)
    for row in importlib.import_module(f"bench.{names[0]}").run():
        print(f"  {row}", flush=True)
    print(f"  ({time.monotonic() - started:.0f} s)")
else:
    passed = [passes(name) for name in names if name not in IN_PAIRS]
    with ThreadPoolExecutor(2) as pool:
        passed += pool.map(passes, (name for name in names if name in IN_PAIRS))
    sys.exit(not all(passed))
