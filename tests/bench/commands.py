"""Commands as whole processes, beside the tools that people would otherwise run."""

import json
import shutil
import sys
import time

from bench.measure import Row, interleaved
from bench.processes import BIN, large_project, run_process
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
    yield many_lines()
    yield generation()


def one_file():
    write_json(SCRATCH / "one" / "refund.json", contract())
    write_json(SCRATCH / "parameters.json", contract()["parameters"])
    (SCRATCH / "args.json").write_text(VALID)
    commands = {
        "ours": [BIN / "toolcheck", "validate", "--schemas", "one", "args.json"],
        "peer": [BIN / "check-jsonschema", "--schemafile", "parameters.json", "args.json"],
    }
    taken = interleaved({k: lambda c=c: run_process(*c) for k, c in commands.items()}, 15)
    detail = f"{taken['ours']:.2f} s / {taken['peer']:.2f} s"
    return Row("validate --schemas / check-jsonschema", taken["ours"] / taken["peer"], 1, detail)


def many_lines():
    calls = [{"name": "refund", "arguments": json.loads(t)} for t in [VALID] * 9 + [INVALID]]
    ten_lines, peaks = "".join(json.dumps(call) + "\n" for call in calls), []
    for count in (10_000, 1_000_000):
        (SCRATCH / "calls.jsonl").write_text(ten_lines * (count // 10))
        started = time.perf_counter()
        command = [BIN / "toolcheck", "validate", "--schemas", "one", "calls.jsonl"]
        peaks.append(run_process(*command, statuses=[1]))
    detail = f"{peaks[1]} MB, {time.perf_counter() - started:.0f} s"
    return Row("memory of validate, 1,000,000 lines / 10,000", peaks[1] / peaks[0], 1.1, detail)


def generation():
    root = large_project()

    def ours():
        shutil.rmtree(root / "large_generated")
        run_process(BIN / "toolcheck", "generate", cwd=root)

    def bare():
        run_process(sys.executable, "-c", BARE_GENERATOR, cwd=root)

    taken = interleaved({"ours": ours, "bare": bare}, 3)
    detail = f"{taken['ours']:.1f} s / {taken['bare']:.1f} s"
    return Row(
        "generate, 1,000 tools / the bare generator", taken["ours"] / taken["bare"], 1.5, detail
    )
