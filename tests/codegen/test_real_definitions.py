"""Definitions and calls from public servers and benchmarks."""

import subprocess
import sys

import pytest
from pydantic import BaseModel
from toolcheck import ContractError, read_contract
from toolcheck._codegen.naming import identifier

from support.shared import ROOT, real_calls, real_tools
from support.tools import CALLER, Recorder, as_sent, holds, import_module, make_box, write_package

pytestmark = pytest.mark.slow


def test_real_definitions_generate_import_and_pass_mypy_and_ruff(tmp_path):
    packages, refused, imported = [], {}, 0
    for tools in real_tools().values():
        files = {}
        for tool in tools:
            try:
                read_contract(tool)
                files[f"{tool['name']}.json"] = tool
            except ContractError as error:
                refused[tool["name"]] = str(error)
        packages.append(write_package(tmp_path, files))
        for tool in files.values():
            module = import_module(packages[-1], identifier(tool["name"], "tool"))
            assert read_contract(tool) == module.CONTRACT
            box = make_box(module.bind(run=Recorder()))
            assert box.check(tool["name"], {}, CALLER).code in ("OK", "INVALID_ARGUMENT")
            imported += 1
    assert imported == 611
    assert list(refused) == ["read_pdf"]
    assert "exclusiveMinimum: must be a number (found true)" in refused["read_pdf"]
    for check in (["mypy", "--strict"], ["ruff", "check", "--isolated"]):
        command = [sys.executable, "-m", *check, *packages]
        run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
        assert run.returncode == 0, run.stdout[-3000:]


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    rows = real_calls()
    files = {
        f"t{index}.json": {**row["tool"], "name": f"t{index}", "risk": "read"}
        for index, row in enumerate(rows)
    }
    package = write_package(tmp_path_factory.mktemp("calls"), files)
    return [(import_module(package, f"t{i}"), row["cases"]) for i, row in enumerate(rows)]


def test_real_calls_get_their_verdict_and_valid_ones_arrive_unaltered(labelled):
    counts = {True: 0, False: 0}
    for module, cases in labelled:
        run = Recorder()
        box = make_box(module.bind(run=run))
        for case in cases:
            run.runs.clear()
            result = box.call(module.CONTRACT.name, case["arguments"], CALLER)
            assert result.code == ("OK" if case["valid"] else "INVALID_ARGUMENT"), case
            assert len(run.runs) == case["valid"]
            assert bool(result.errors) != case["valid"]
            for args in run.runs:
                assert isinstance(args, BaseModel)
                assert holds(as_sent(args), case["arguments"]), case
            counts[case["valid"]] += 1
    assert counts == {True: 3118, False: 165}
