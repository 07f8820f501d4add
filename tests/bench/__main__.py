import importlib
import os
import platform
import subprocess
import sys

# The tests' settings switch off every framework's telemetry.
import conftest  # noqa: F401

BENCHMARKS = (
    "calls",
    "sources",
    "approvals",
    "search",
    "scale",
    "commands",
    "hostile",
    "contracts",
    "expressions",
    "service",
    "trail",
    "export",
    "gateway",
    "http_apis",
)

if len(names := sys.argv[1:] or BENCHMARKS) == 1:
    print(f"{names[0]}: Python {platform.python_version()}, {os.cpu_count()} cores", flush=True)
    for row in importlib.import_module(f"bench.{names[0]}").run():
        print(f"  {row}", flush=True)
else:
    # A process each, so that none pays for collecting the garbage of another's imports.
    for name in names:
        subprocess.run([sys.executable, "-m", "bench", name], check=True)
