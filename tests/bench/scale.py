"""Many tools, and large arguments. `commands` runs these, on the project that it generated."""

import importlib
import json
import sys
import tracemalloc

from toolcheck import Toolbox

from bench.calls import calling
from bench.measure import Row, interleaved
from bench.processes import TOOLS, run_process
from bench.workload import CALLER, SCRATCH, VALID, is_allowed

CALL_EVERY_TOOL = f"""
import importlib, toolcheck
modules = [importlib.import_module(f"large_generated.tool_{{i}}") for i in range({TOOLS})]
tools = [m.bind(run=lambda a, c: {{"refund_id": "R"}}, rules={{"is_allowed": lambda a, c: None}})
         for m in modules]
box = toolcheck.Toolbox(tools)
caller = toolcheck.Context(user_id="u", permissions=["orders:refund"])
assert all(box.call(name, {VALID!r}, caller).success for name in box.tools)
"""


def load_tools(count):
    modules = [importlib.import_module(f"large_generated.tool_{i}") for i in range(count)]
    result = {"refund_id": "R1"}
    return [m.bind(run=lambda args, ctx: result, rules={"is_allowed": is_allowed}) for m in modules]


def arguments_of(size):
    line = {"sku": "MUG-0001-BLUE", "count_0": 2}
    count = size // len(json.dumps(line) + ", ")
    return json.dumps({**json.loads(VALID), "lines": [line] * count})


def peak_of(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(box, setting, target):
    """A round does 1 MB of work at each size, so that both pay for their garbage."""
    texts = {size: arguments_of(size) for size in (100_000, 1_000_000)}
    assert all(box.call("tool_0", text, CALLER).success for text in texts.values())
    calls = {size: calling(box, text, 1_000_000 // size, "tool_0") for size, text in texts.items()}
    small, large = interleaved(calls, 3).values()
    work = f"time, 1 MB of arguments / 100 kB, audited, {setting}"
    return Row(work, large / small, target, f"{large * 1e3:.0f} ms")


def rows(project):
    sys.path.insert(0, str(project))
    box = Toolbox(load_tools(5), audit=SCRATCH / "large.jsonl")
    yield growth(box, "5 tools", 12)
    texts = map(arguments_of, (100_000, 1_000_000))
    small, large = (peak_of(calling(box, text, 1, "tool_0")) for text in texts)
    yield Row("Python memory, 1 MB / 100 kB", large / small, 12, f"{large / 1e6:.0f} MB")

    tools = load_tools(TOOLS)
    boxes = {"few": Toolbox(tools[:5], audit=None), "many": Toolbox(tools, audit=None)}
    assert all(boxes["many"].call(tool.name, VALID, CALLER).success for tool in tools)
    taken = interleaved({k: calling(box, VALID, name="tool_0") for k, box in boxes.items()}, 21)
    yield Row("a call with 1,000 tools loaded / with 5", taken["many"] / taken["few"], 1.2)
    peak = run_process(sys.executable, "-c", CALL_EVERY_TOOL, cwd=project).megabytes
    yield Row("MB of a process that has called all 1,000", peak, 250)
    yield growth(box, "1,000 tools", 12)
