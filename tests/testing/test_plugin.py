"""The contract tests under a real pytest: they pass on a sound guard, and fail on a broken one."""

import json
import re
import subprocess
import sys

import pytest

from support.projects import write_json
from support.rules import GET_ORDER, ORDER, REFUND
from support.tools import closed

pytestmark = pytest.mark.slow

TRANSFER = {
    "name": "transfer",
    "risk": "high",
    "context": ["tenant_id"],
    "permissions": ["money:move"],
    "idempotent": True,
    "review_when": {"is_flagged": "This customer is flagged."},
    "fill": {"payer": "caller.user_id"},
    "checks": [
        {"name": "not_eve", "require": "args.payer != 'eve'"},
        {"name": "is_usual", "require": "args.cents != 777", "otherwise": "review"},
    ],
    "budgets": [{"name": "a_day", "sum": "/cents", "max": 1000, "within": "24h"}],
    "parameters": closed(
        ["cents"],
        cents={"type": "integer", "minimum": 1},
        account={"type": "string", "x-sensitive": True, "x-from": ["user"]},
        payer={"type": "string"},
        receipt={"type": "string", "x-under": ["/srv/receipts"]},
    ),
}
PLAIN = {key: value for key, value in TRANSFER.items() if key not in ("fill", "checks")}

TEST_FILE = """
from toolcheck.testing import contract_tests
test_contract = contract_tests(__file__)
"""

SABOTAGE = """
from toolcheck._guard import compiled
from toolcheck._guard.checks import arguments, risk
from toolcheck._audit.file import FileDestination
from toolcheck._audit.masking import masker as masking
from toolcheck._guard.checks.sources import index, paths
from toolcheck._store import budgets
built = compiled.CompiledTool.__init__
def after_building(change):
    def build(self, *arguments):
        built(self, *arguments)
        change(self)
    compiled.CompiledTool.__init__ = build
def setting(**changes):
    after_building(lambda tool: vars(tool).update(changes))
async def never(*arguments):
    return False
"""

FAULTS = {
    "after_building(lambda t: setattr(t.model_schema, 'is_valid', bool))": "outside-cents:minimum",
    "setting(may_be_held=False)": "waits-high_risk",
    "masking.Masker.masked = lambda self, value, *_: (value, masking.NOTHING)": "masks-account",
    "setting(_permissions=frozenset())": "needs_permission-money:move",
    "setting(_context=frozenset())": "needs_context-tenant_id",
    "FileDestination.write = lambda self, line: None": "valid_call",
    "setting(has_rules=False)": "check-not_eve",
    "after_building(lambda t: setattr(t, 'has_rules', False))": "check-is_usual",
    "arguments._with_filled = lambda tool, sent, filled: sent": "fill-payer",
    "arguments._refuse_if_sent = lambda tool, sent, _: sent.pop('payer', 0)": "fill_sent-payer",
    "risk._holds = never": "waits-review_when:is_flagged",
    "budgets.Charge.fits = lambda self, used: True": "budget-a_day",
    "index.Index.holds = lambda *_: False": "sourced-account:user",
    "index.Index.holds = lambda *_: True": "unsourced-account",
    "paths._stays_under = lambda path, folders: False": "inside-receipt:x-under",
    "paths._stays_under = lambda path, under: path.startswith(under)": "outside-receipt:x-under",
    "after_building(lambda t: vars(t.contract).update(idempotent=False))": "repeats-idempotent",
}


def run_pytest(folder, *options):
    """The outcome of each contract test, by its name."""
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", *options]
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
    assert not (project / ".toolcheck").exists()


@pytest.mark.parametrize(("fault", "test"), FAULTS.items(), ids=FAULTS.values())
def test_a_broken_guard_fails(project, fault, test):
    (project / "conftest.py").write_text(SABOTAGE + fault)
    name = f"transfer-{test}"
    assert run_pytest(project, f"test_contracts.py::test_contract[{name}]") == {name: "FAILED"}


def test_an_examples_values_have_a_source_unless_it_expects_otherwise(project):
    parameters = closed(to={"type": "string", "x-from": ["user"]}, cents={"type": "integer"})
    examples = [
        {"arguments": {"to": "kim", "cents": 1000}},
        {"arguments": {"to": "kim"}, "code": "UNSOURCED_VALUE"},
        {"arguments": {"to": "kim", "cents": 1001}, "code": "BUDGET_EXCEEDED"},
        {"arguments": {"cents": 1}, "code": "UNSOURCED_VALUE"},
    ]
    keys = {"risk": "write", "review_when": {}, "unsourced": "refuse", "examples": examples}
    write_json(project / "schemas/transfer.json", PLAIN | keys | {"parameters": parameters})
    assert [*run_pytest(project, "-k", "example-").values()] == [*["PASSED"] * 3, "FAILED"]


def test_an_example_gives_its_facts_and_its_time_and_needs_no_back_end(project):
    call = {"arguments": {"order_id": "A1", "amount": 40.1}, "context": {"user_id": "ann"}}
    given = call | {"facts": {"order": ORDER}, "now": "2026-01-02T00:00:00Z"}
    examples = [
        given,
        given | {"now": "2026-03-01T00:00:00Z", "check": "recent", "code": "NEED_CONFIRM"},
        given | {"context": {"user_id": "bob"}, "check": "own_order", "code": "ORDER_NOT_FOUND"},
        call | {"refused_facts": ["order"], "code": "ORDER_NOT_FOUND"},
        given | {"check": "left", "code": "CHECK_FAILED"},
        given | {"now": "2026-03-01T00:00:00Z", "check": "left", "code": "NEED_CONFIRM"},
        call,
    ]
    write_json(project / "schemas/get_order.json", GET_ORDER)
    write_json(project / "schemas/transfer.json", REFUND | {"examples": examples})
    (project / "test_contracts.py").write_text(
        TEST_FILE.replace("__)", "__, tools=['refund_order'])")
    )
    outcomes = run_pytest(project)
    of_examples = [outcomes.pop(name) for name in list(outcomes) if "-example-" in name]
    assert of_examples == [*["PASSED"] * 4, "FAILED", "FAILED", "SKIPPED"]
    assert not failed(outcomes)
    assert outcomes["refund_order-fill-customer_id"] == "PASSED"


def test_a_test_that_cannot_be_built_is_skipped(project):
    never = closed(["cents"], cents={"type": "integer", "minimum": 2, "maximum": 1})
    write_json(project / "schemas/transfer.json", PLAIN | {"parameters": never})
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
