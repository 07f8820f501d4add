"""Commands as whole processes, beside the tools that people would otherwise run.

Times are processor time.
"""

import json
import sys
from functools import partial

from bench import scale
from bench.measure import Row, interleaved
from bench.processes import (
    BIN,
    TOOLS,
    run_process,
    two_at_a_time,
    varied_contract,
    write_large_project,
)
from bench.workload import INVALID, SCRATCH, VALID, contract
from support.projects import write_json

# The generator alone, on the same schemas in one batch, with the options that it would need.
BARE_GENERATOR = """
import json, pathlib
from datamodel_code_generator import DataModelType, InputFileType, generate
tools = [json.loads(path.read_bytes()) for path in sorted(pathlib.Path("schemas").iterdir())]
schemas = {f"{t['name']}_{key}": t[key] for t in tools for key in ("parameters", "returns")}
generate({"$defs": schemas}, input_file_type=InputFileType.JsonSchema,
         output=pathlib.Path("bare.py"),
         output_model_type=DataModelType.PydanticV2BaseModel, enum_field_as_literal="all",
         use_annotated=True, field_constraints=True, use_field_description=True,
         naming_strategy="parent-prefixed", formatters=["builtin"])
"""


def run():
    yield one_file()
    root = write_large_project(SCRATCH / "large")
    # The dearest diff: every tool has a breaking change, and so needs a witness.
    for index in range(TOOLS):
        tool = varied_contract(index)
        tool["parameters"]["properties"]["channel"]["enum"].append(f"gone_{index}")
        write_json(root / "before" / f"tool_{index}.json", tool)
    toolcheck = partial(run_process, BIN / "toolcheck", cwd=root)
    used = two_at_a_time(
        {
            "many lines": partial(validate_lines, 1_000_000),
            "generate": partial(toolcheck, "generate"),
            "the bare generator": partial(
                run_process, sys.executable, "-c", BARE_GENERATOR, cwd=root
            ),
            "lint": partial(toolcheck, "lint", statuses=[1]),
            "diff": partial(toolcheck, "diff", "before", statuses=[1]),
            "few lines": partial(validate_lines, 10_000),
        }
    )
    many, few = used["many lines"], used["few lines"]
    work, detail = "memory of validate, 1,000,000 lines / 10,000", f"{many.megabytes:.0f} MB"
    yield Row(work, many.megabytes / few.megabytes, 1.1, f"{detail}, {many.seconds:.0f} s")
    for ours, theirs, target in (
        ("generate", "the bare generator", 1.5),
        ("lint", "generate", 1),
        ("diff", "generate", 1),
    ):
        mine, other = used[ours].seconds, used[theirs].seconds
        detail = f"{mine:.1f} s / {other:.1f} s"
        yield Row(f"{ours} / {theirs}, 1,000 tools", mine / other, target, detail)
    yield from scale.rows(root)


def one_file():
    write_json(SCRATCH / "one" / "refund.json", contract())
    write_json(SCRATCH / "parameters.json", contract()["parameters"])
    (SCRATCH / "args.json").write_text(VALID)
    commands = {
        "ours": [BIN / "toolcheck", "validate", "--schemas", "one", "args.json"],
        "peer": [BIN / "check-jsonschema", "--schemafile", "parameters.json", "args.json"],
    }
    taken = interleaved({k: lambda c=c: run_process(*c).seconds for k, c in commands.items()}, 11)
    detail = f"{taken['ours']:.2f} s / {taken['peer']:.2f} s"
    return Row("validate --schemas / check-jsonschema", taken["ours"] / taken["peer"], 0.7, detail)


def validate_lines(count):
    calls = [{"name": "refund", "arguments": json.loads(t)} for t in [VALID] * 9 + [INVALID]]
    file = SCRATCH / f"{count}.jsonl"
    file.write_text("".join(json.dumps(call) + "\n" for call in calls) * (count // 10))
    return run_process(BIN / "toolcheck", "validate", "--schemas", "one", file, statuses=[1])
