"""An application in four frameworks, imported, and then called both ways."""

import asyncio
import copy
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from toolcheck import Tool, load_contracts
from toolcheck._dev.samples.boundaries import constraints, inside, outside
from toolcheck._dev.samples.maker import Maker

from support.projects import toolcheck
from support.shared import ROOT
from support.tools import CALLER, Recorder, make_box, make_tool

pytestmark = pytest.mark.slow

SOURCES = ("desk:agent", "billing:agent", "pharmacy:agent", "records:server")
ID = "6f1c2a9e-3b4d-4c5e-8f60-718293a4b5c6"
HOME = {"street": "1 Mill Lane", "postcode": "12345", "floor": 2}
CALLS = {
    "book_visit": {
        "pet_id": ID,
        "starts_at": "2026-03-01T09:30:00Z",
        "minutes": 30,
        "remind_at": "08:00",
    },
    "board": {"pet_id": ID, "first_day": "2026-03-01", "last_day": "2026-03-04", "meals": 3},
    "refund": {"invoice": "I0001", "amount": 19.99},
    "count_patients": {"species": ["cat", "dog"], "chipped": False},
    "charge": {"amount": 40, "method": {"kind": "card", "last_four": "1234"}},
    "send_invoice": {"to": HOME, "copies": 2, "rate": "0.07"},
    "write_off": {"invoices": [1, 2]},
    "prescribe": {"drug": "aspirin", "dose": [2.5, "mg"]},
    "order_stock": {"boxes": {"aspirin": 2}, "deliverTo": HOME},
    "stock_level": {"drug": "aspirin", "shelf": 2},
    "find_pets": {"name": "Rex", "species": "dog", "limit": 5},
    "register": {
        "pet": {"name": "Rex", "species": "dog", "mother": {"name": "Bo", "species": "dog"}},
        "home": HOME,
    },
    "lab_attach": {"sample": ID, "report": "https://lab.example/1", "taken": "2026-01-02"},
}
VALUES = (
    *(None, True, 0, -5, 3, 7, 0.001, 2.5, 5000.01, 10**6, "", "abc", "5", "-5", "x" * 50, [], {}),
    *(
        "cat",
        "transfer",
        "PO Box 9",
        "unobtainium",
        "2019-01-01",
        "2026-02-30",
        "25:00",
        "14:30:05",
    ),
    *("2026-03-01T09:30:00", "ftp://lab.example", ID.replace("-4c", "-1c"), ID.replace("-", "")),
)


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """The project after `import`, and the notes that it printed under each tool."""
    root = tmp_path_factory.mktemp("clinic")
    (root / "pyproject.toml").write_text('[tool.toolcheck]\ntypes = "rich"\nhandlers = "tools"\n')
    flags = [word for source in SOURCES for word in ("--python", f"clinic.{source}")]
    done = subprocess.run(
        [sys.executable, "-m", "toolcheck", "import", *flags, "--project", root],
        cwd=Path(__file__).parent,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=True,
    )
    notes = dict(
        re.findall(r"^wrote .*/(\w+)\.json\n((?:  note: .*\n)*)", done.stdout, re.MULTILINE)
    )
    contracts = load_contracts(root / "schemas")
    return SimpleNamespace(root=root, contracts=contracts, notes=notes, said=done.stdout)


@pytest.fixture
def clinic(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    from clinic import billing, desk, models, pharmacy, records

    return SimpleNamespace(
        billing=billing, desk=desk, models=models, pharmacy=pharmacy, records=records
    )


async def call_original(clinic, name, arguments):
    """What the tool's own framework answers, or the exception with which it refuses."""
    from agents.tool_context import ToolContext

    text = json.dumps(arguments)
    of_desk = clinic.desk.agent.toolsets[0].tools
    of_billing = {tool.name: tool for tool in clinic.billing.agent.tools}
    of_pharmacy = {tool.name: tool for tool in clinic.pharmacy.tools}
    try:
        if name in of_desk:
            schema = of_desk[name].function_schema
            return await schema.call(schema.validator.validate_json(text), None)
        if name in of_billing:
            context = ToolContext(None, tool_name=name, tool_call_id="1", tool_arguments=text)
            return await of_billing[name].on_invoke_tool(context, text)
        if name in of_pharmacy:
            call = {"type": "tool_call", "name": name, "id": "1", "args": json.loads(text)}
            return of_pharmacy[name].invoke(call)
        return await clinic.records.server.call_tool(name, json.loads(text))
    except Exception as error:  # noqa: BLE001 - each framework refuses in its own way
        return error


def changed(value):
    """Each value that differs from `value` in one place."""
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            for member in (*VALUES, *changed(value[step])):
                yield (other := copy.deepcopy(value), other.__setitem__(step, member))[0]
            yield (other := copy.deepcopy(value), other.pop(step))[0]
        yield {**value, "Unknown": 1} if isinstance(value, dict) else [*value, value[0]]


def samples(contract):
    maker, valid = Maker(contract.parameters), CALLS[contract.name]
    edges = [v for c in constraints(maker) for side in (inside, outside) for v in side(maker, c)]
    return [valid, *changed(valid), *(edge for edge in edges if isinstance(edge, dict))]


def is_for_a_listed_rule(name, arguments, notes):
    """Whether the application's own validator refuses these arguments, and import named it."""
    text = json.dumps(arguments)
    refusals = {
        "no_post_box": "PO Box" in text,
        "is_stocked": arguments.get("drug") == "unobtainium",
        "ends_after_it_starts": name == "board" and arguments["last_day"] < arguments["first_day"],
        "ge=2020-01-01": name == "lab_attach" and arguments["taken"] < "2020",
    }
    return any(
        refuses and f"{rule} must become a rule" in notes for rule, refuses in refusals.items()
    )


def is_listed_strictness(result, notes):
    """Whether each violation is a conversion or an unknown key, or has a note of its own."""
    listed = {"type", "format", "additionalProperties"}
    listed |= {"uniqueItems"} if "a repeated item was dropped" in notes else set()
    # `true` for the choice 1, and other spellings of a UUID or a time, are conversions too.
    loose = {("meals", "enum"), ("sample", "pattern")}
    return all(v.rule in listed or (v.path, v.rule) in loose for v in result.violations)


def test_sampled_calls_get_the_same_verdict_apart_from_the_listed_differences(imported, clinic):
    box = make_box(
        *(Tool(contract, run=Recorder()) for contract in imported.contracts.values()),
        store=f"sqlite:///{imported.root}/state.db",
    )
    counts, unexplained, ran = Counter(), [], clinic.models.RAN

    async def compare(name, arguments):
        ran.clear()
        await call_original(clinic, name, arguments)
        result = await box.acheck(name, arguments, CALLER)
        assert result.code in ("OK", "NEED_CONFIRM", "INVALID_ARGUMENT")
        theirs, ours, notes = ran == [name], result.code != "INVALID_ARGUMENT", imported.notes[name]
        counts[theirs, ours] += 1
        if ours and not theirs and not is_for_a_listed_rule(name, arguments, notes):
            unexplained.append((name, arguments, "is now accepted"))
        if theirs and not ours and not is_listed_strictness(result, notes):
            unexplained.append((name, arguments, result.errors))
        return theirs, ours

    async def compare_all():
        for name, contract in imported.contracts.items():
            verdicts = [await compare(name, arguments) for arguments in samples(contract)]
            assert (verdicts[0], (False, False) in verdicts) == ((True, True), True), name

    asyncio.run(compare_all())
    print("(original accepts, contract accepts):", dict(counts))
    assert unexplained == []
    assert set(imported.contracts) == set(CALLS)
    assert min(counts.values()) > 5 and counts.total() > 1500
    assert 'pydantic converts values, such as "5"' in imported.said


def test_approval_and_hints_give_the_risk(imported):
    by_risk = {"read": set(), "write": set(), "high": set()}
    for name, contract in imported.contracts.items():
        by_risk[contract.risk].add(name)
    assert by_risk["read"] == {"find_pets"}
    assert by_risk["high"] == {"refund", "charge", "write_off", "prescribe", "lab_attach"}
    assert "is_large decides which calls need approval" in imported.notes["charge"]
    assert imported.contracts["refund"].timeout_seconds == 15


@pytest.mark.parametrize(
    ("name", "summary", "argument", "text"),
    [
        ("book_visit", "Book a visit.", "pet_id", "The animal."),
        ("charge", "Charge an owner.", "amount", "In euros."),
        ("prescribe", "Write a prescription.", "drug", "The name on the box."),
        ("find_pets", "Search the records.", "name", "Part of the name."),
    ],
)
def test_docstrings_describe_the_tool_and_its_arguments(imported, name, summary, argument, text):
    contract = imported.contracts[name]
    assert contract.description == summary
    assert contract.parameters["properties"][argument]["description"] == text


def test_what_the_host_gives_is_no_parameter(imported):
    for name, contract in imported.contracts.items():
        assert contract.parameters["properties"].keys() == CALLS[name].keys()


def test_the_originals_results_meet_returns(imported, clinic):
    pet = clinic.records.Pet(name="Rex", species="dog")
    receipt = clinic.models.receipt("19.90")
    results = {"refund": receipt, "find_pets": [pet], "register": pet, "order_stock": 2}
    for name, value in results.items():
        returns = imported.contracts[name].returns
        for returned, is_right in ((value, True), ("something else", False)):
            box = make_box(make_tool(run=Recorder(returned), returns=returns))
            assert box.call("tool", {}, CALLER).success == is_right, name


def test_the_contracts_generate_with_shared_models_and_pass_mypy(imported):
    assert toolcheck("generate", cwd=imported.root).returncode == 0
    assert "class Address(" in (imported.root / "generated/_shared.py").read_text()
    assert "amount: Decimal" in (imported.root / "generated/refund.py").read_text()
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", ROOT / ".mypy_cache", "."]
    done = subprocess.run(command, cwd=imported.root, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    findings = toolcheck("lint", cwd=imported.root).stdout
    assert re.findall(r": error ([\w-]+)", findings) == ["unmarked-secret"]  # the IBAN
