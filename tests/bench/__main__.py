import importlib
import os
import platform
import sys

# The tests' settings switch off every framework's telemetry.
import conftest  # noqa: F401

BENCHMARKS = ("calls", "approvals", "scale", "commands", "hostile", "contracts", "service")

print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n{name}")
    for row in importlib.import_module(f"bench.{name}").run():
        print(f"  {row}", flush=True)
