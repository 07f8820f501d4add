"""The contract tests under a real pytest: they pass on a sound guard, and fail on a broken one."""

import json
import re
import subprocess
import sys

import pytest

from support.projects import write_json
from support.tools import closed

TRANSFER = {
    "name": "transfer",
    "risk": "high",
    "context": ["tenant_id"],
    "permissions": ["money:move"],
    "parameters": closed(
        ["cents"],
        cents={"type": "integer", "minimum": 1},
        account={"type": "string", "x-sensitive": True},
    ),
}

TEST_FILE = """
from toolcheck.testing import contract_tests
test_contract = contract_tests(__file__)
"""

SABOTAGE = """
from toolcheck._events import file as audit
from toolcheck._core import gate
from toolcheck._masking import masker as masking
built = gate.Gate.__init__
def after_building(**changes):
    def build(self, *arguments):
        built(self, *arguments)
        vars(self).update(changes)
    gate.Gate.__init__ = build
"""

FAULTS = {
    "after_building(is_valid=lambda value: True)": "outside-cents:minimum",
    "after_building(may_wait=False)": "waits-high_risk",
    "masking.Masker.masked = lambda self, value, valid: (value, masking.NOTHING)": "masks-account",
    "after_building(permissions=frozenset())": "needs_permission-money:move",
    "after_building(context=frozenset())": "needs_context-tenant_id",
    "audit.AuditLog.write = lambda self, record: None": "valid_call",
}


def run_pytest(folder):
    """The outcome of each contract test, by its name."""
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    found = re.findall(r"::test_contract\[(.*)\] ([A-Z]+)", done.stdout)
    assert found, done.stdout
    return dict(found)


def failed(outcomes):
    return {name for name, outcome in outcomes.items() if outcome == "FAILED"}


@pytest.fixture
def project(tmp_path, monkeypatch):
    # Other installed plugins would only slow each start.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    write_json(tmp_path / "schemas/transfer.json", TRANSFER)
    (tmp_path / "pyproject.toml").write_text("[tool.toolcheck]\n")
    (tmp_path / "test_contracts.py").write_text(TEST_FILE)
    return tmp_path


def test_a_sound_guard_passes_the_tests_that_each_fault_fails(project):
    outcomes = run_pytest(project)
    assert not failed(outcomes)
    assert {outcomes[f"transfer-{name}"] for name in FAULTS.values()} == {"PASSED"}


@pytest.mark.parametrize(("fault", "test"), FAULTS.items(), ids=FAULTS.values())
def test_a_broken_guard_fails(project, fault, test):
    (project / "conftest.py").write_text(SABOTAGE + fault)
    assert f"transfer-{test}" in failed(run_pytest(project))


def test_a_test_that_cannot_be_built_is_skipped(project):
    never = closed(["cents"], cents={"type": "integer", "minimum": 2, "maximum": 1})
    write_json(project / "schemas/transfer.json", TRANSFER | {"parameters": never})
    assert run_pytest(project)["transfer-valid_call"] == "SKIPPED"


def test_a_faulty_contract_is_one_failing_test(project):
    write_json(project / "schemas/transfer.json", TRANSFER | {"permisions": []})
    assert run_pytest(project) == {"contracts_load": "FAILED"}


def test_a_wrong_example_and_drift_fail_and_no_handler_runs(example, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "")
    file = example / "schemas/add_order_note.json"
    contract = json.loads(file.read_bytes())
    contract["examples"][0]["code"] = "ORDER_NOT_FOUND"
    write_json(file, contract)
    selection = 'contract_tests(__file__, tools=["add_order_note"])'
    (example / "test_contracts.py").write_text(
        TEST_FILE.replace("contract_tests(__file__)", selection)
    )
    assert failed(run_pytest(example)) == {"add_order_note-example-1-ORDER_NOT_FOUND"}
    assert not (example / ".toolcheck/audit.jsonl").exists()

    with (example / "generated/add_order_note.py").open("a") as module:
        module.write("# An edit by hand.\n")
    assert "add_order_note-no_drift" in failed(run_pytest(example))

    write_json(file, contract | {"description": "Changed, and not generated."})
    outcomes = run_pytest(example)
    assert failed(outcomes) == {"add_order_note-no_drift"}
    assert outcomes["add_order_note-valid_call"] == "SKIPPED"
