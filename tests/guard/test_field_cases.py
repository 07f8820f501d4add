"""Inputs modelled on public bug reports: mangled arguments (a), models (c) and leaks (e)."""

import json

import pytest
from toolcheck import Refusal, Tool, read_contract

from support.shared import field_case
from support.tools import CALLER, Recorder, as_sent, import_module, make_box, write_package

pytestmark = pytest.mark.slow


def outcome(case_id, text=None, run=None, **options):
    case, run = field_case(case_id), run or Recorder()
    tool = Tool(read_contract({**case["tool"], "risk": "read"}), run=run)
    sent = case["arguments_text"] if text is None else text
    result = make_box(tool, **options).call(case.get("called_name", tool.name), sent, CALLER)
    return result, getattr(run, "runs", None)


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize(
    ("case_id", "text", "code", "hint"),
    [
        ("a02", '{"limit": "25 rows"}', "INVALID_ARGUMENT", "integer"),
        ("a02", '{"limit": ""}', "INVALID_ARGUMENT", "integer"),
        ("a02", '{"limit": 1, "include_paid": "yes"}', "INVALID_ARGUMENT", "true or false"),
        ("a04", '{"day": null}', "INVALID_ARGUMENT", "day: must be a string"),
        ("a08", "", "INVALID_ARGUMENT", "slug: is required"),
        ("a08", None, "INVALID_JSON", "cut off; send it again, complete and shorter"),
        ("a09", None, "INVALID_JSON", "one call per object"),
        ("a10", '{"copies": 5.5}', "INVALID_ARGUMENT", "integer"),
        ("a10", '{"copies": true}', "INVALID_ARGUMENT", "integer"),
        ("a11", None, "INVALID_ARGUMENT", "dry_run: is not a known key; did you mean dryRun?"),
        ("a14", None, "UNKNOWN_TOOL", "get_stock"),
        ("a15", None, "UNKNOWN_TOOL", "close_account"),
        ("c05", '{"name": "a", "others": ["tmpx"]}', "INVALID_ARGUMENT", "others[0]"),
        ("c07", None, "INVALID_ARGUMENT", "ownerId: is required"),
        ("c12", None, "INVALID_ARGUMENT", "must not have percent, cents together"),
        ("c13", '{"price": 19.995}', "INVALID_ARGUMENT", "multiple of 0.01"),
        ("c14", None, "INVALID_ARGUMENT", "date-time"),
        ("d01", None, "INVALID_JSON", "NaN"),
    ],
)
def test_calls_that_are_refused_with_or_without_repair(case_id, text, code, hint, repair):
    result, runs = outcome(case_id, text, repair=repair)
    assert (result.code, runs, result.repairs) == (code, [], ())
    assert hint in " ".join(result.errors)


@pytest.mark.parametrize(
    ("case_id", "mended", "kinds"),
    [
        ("a01", {"lines": [{"sku": "MUG-1", "qty": 2}]}, ["json_in_string"]),
        ("a02", {"limit": 25, "include_paid": False}, ["quoted_number", "quoted_boolean"]),
        (
            "a04",
            {"day": "monday", "guests": [{"name": "Guest One"}], "room": "main"},
            ["null_for_optional"] * 2,
        ),
        ("a12", {"status": "late", "limit": 3}, ["wrapper_key"]),
        ("a13", {"code": "PX-42"}, ["wrapper_key"] * 2),
    ],
)
def test_calls_that_run_only_with_repair(case_id, mended, kinds):
    refused, runs = outcome(case_id)
    assert (refused.code, runs) == ("INVALID_ARGUMENT", [])
    assert not any(value in refused.to_json() for value in ("MUG-1", "PX-42", "late"))
    result, runs = outcome(case_id, repair=True)
    assert (repr(runs), [repair.kind for repair in result.repairs]) == (repr([mended]), kinds)


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize(
    ("case_id", "got"),
    [
        ("a03", {"label": "2048", "text": '{"theme": "dark"}'}),
        ("a05", {}),
        ("a10", {"copies": 5}),
        ("c13", {"price": 19.99}),
    ],
)
def test_valid_calls_are_never_touched(case_id, got, repair):
    result, runs = outcome(case_id, repair=repair)
    assert (repr(runs), result.repairs) == (repr([got]), ())


def test_awkward_names_and_values_bind_to_generated_models(tmp_path):
    cases = {i: field_case(i) for i in ("c01", "c03", "c05", "c07", "c08", "c09")}
    files = {f"{i}.json": {**case["tool"], "name": i, "risk": "read"} for i, case in cases.items()}
    package = write_package(tmp_path, files)

    def bound(case_id, text=None):
        run = Recorder()
        box = make_box(import_module(package, case_id).bind(run=run))
        assert box.call(case_id, text or cases[case_id]["arguments_text"], CALLER).success
        return run.runs[0]

    for case_id in ("c01", "c03", "c05", "c08"):
        assert as_sent(bound(case_id)) == json.loads(cases[case_id]["arguments_text"])
    assert (bound("c01").schema_, bound("c01").from_) == ("sales", "a")
    assert (bound("c03").where.row_id, bound("c03").where.row_id_) == ("c", "b")
    assert "ownerId" in bound("c07", '{"ticket": "T", "ownerId": null}').model_fields_set
    assert "json_" not in bound("c01", '{"schema": "s"}').model_fields_set
    assert type(bound("c08").category) is str
    assert bound("c09") == bound("c09", '{"speed": "slow"}')


@pytest.mark.parametrize("case_id", ["e01", "e02", "e05"])
def test_exception_text_and_values_go_only_to_the_developers_logger(case_id, tmp_path, caplog):
    def run(args, ctx):
        raise ConnectionError("GET /rates?k=CANARY-e01 failed")

    result, _ = outcome(case_id, run=run, audit=tmp_path / "audit.jsonl")
    assert result.code == ("INVALID_ARGUMENT" if case_id == "e02" else "INTERNAL_ERROR")
    assert "CANARY" not in result.to_json() + (tmp_path / "audit.jsonl").read_text()
    assert ("CANARY" in caplog.text) == (case_id != "e02")


def test_an_applications_own_exceptions_map_to_codes():
    class SeatError(Exception):
        pass

    class SeatHeld(SeatError):
        pass

    def run(args, ctx):
        raise SeatHeld("by booking 7")

    by_code, _ = outcome("e06", run=run, exceptions={SeatError: "SEAT_TAKEN"})
    assert (by_code.code, "booking" in by_code.to_json()) == ("SEAT_TAKEN", False)
    held = {SeatHeld: lambda error: Refusal("SEAT_HELD", "Someone holds it.", retryable=True)}
    result, _ = outcome("e06", run=run, exceptions={SeatError: "SEAT_TAKEN", **held})
    assert (result.code, result.message, result.retryable) == (
        "SEAT_HELD",
        "Someone holds it.",
        True,
    )
    broken, _ = outcome("e06", run=run, exceptions={SeatError: lambda error: 1 / 0})
    assert broken.code == "INTERNAL_ERROR"
