"""Lint and diff of 1,000 tools, beside their generation."""

import shutil

from bench.measure import Row, interleaved
from bench.processes import BIN, TOOLS, large_project, run_process, varied_contract
from support.projects import write_json


def run():
    root = large_project()
    # The dearest diff: every tool has a breaking change, and so needs a witness.
    for index in range(TOOLS):
        tool = varied_contract(index)
        tool["parameters"]["properties"]["channel"]["enum"].append(f"gone_{index}")
        write_json(root / "before" / f"tool_{index}.json", tool)

    def command(*arguments, statuses=(1,)):
        run_process(BIN / "toolcheck", *arguments, cwd=root, statuses=statuses)

    def generate():
        shutil.rmtree(root / "large_generated")
        command("generate", statuses=[0])

    work = {"lint": lambda: command("lint"), "diff": lambda: command("diff", "before")}
    taken = interleaved({"generate": generate, **work}, 3)
    for name in work:
        detail = f"{taken[name]:.1f} s / {taken['generate']:.1f} s"
        yield Row(f"{name} / generate, 1,000 tools", taken[name] / taken["generate"], 1, detail)
