import json
import random
import subprocess
import sys
from datetime import date

import pytest
from pydantic import TypeAdapter
from toolcheck._contracts.schema.schema import Schema

from support.random_schemas import random_parameters, random_value
from support.shared import ROOT
from support.tools import CALLER, Recorder, holds, import_module, make_box, make_tool, write_package


@pytest.mark.slow
def test_what_the_schema_accepts_always_binds_unchanged(tmp_path):
    rng = random.Random(2026)
    schemas = [random_parameters(rng) for _ in range(250)]
    files = {
        f"t{i}.json": {"name": f"t{i}", "risk": "read", "parameters": schema}
        for i, schema in enumerate(schemas)
    }
    package, accepted = write_package(tmp_path, files), 0
    for index, schema in enumerate(schemas):
        module, typed, plain = import_module(package, f"t{index}"), Recorder(), Recorder()
        box = make_box(module.bind(run=typed), make_tool(schema, run=plain))
        is_valid = Schema(module.CONTRACT.parameters).is_valid
        for value in (random_value(rng, schema) for _ in range(25)):
            results = [box.call(name, json.dumps(value), CALLER) for name in (f"t{index}", "tool")]
            should_run = isinstance(value, dict) and is_valid(value)
            wanted = "OK" if should_run else "INVALID_ARGUMENT"
            assert [result.code for result in results] == [wanted, wanted], (schema, value)
            if should_run:
                args, completed = typed.runs.pop(), plain.runs.pop()
                assert holds(completed, value), (schema, value)
                assert is_valid(completed), (schema, value)
                # With warnings as errors, pydantic also checks each value against its annotation.
                dumped = TypeAdapter(type(args)).dump_python(
                    args, exclude_unset=True, warnings="error"
                )
                dumped = json.loads(json.dumps(dumped, default=date.isoformat))
                assert holds(dumped, completed) and holds(completed, dumped), (schema, value)
                accepted += 1
    assert accepted > 2000
    for check in (["mypy", "--strict"], ["ruff", "check", "--isolated"]):
        command = [sys.executable, "-m", *check, package]
        run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
        assert run.returncode == 0, run.stdout[-3000:]
