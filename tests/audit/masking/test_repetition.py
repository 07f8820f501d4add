"""A masked value is found however it is repeated, and ordinary data beside it stays."""

import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toolcheck._audit.masking.masker import Masker
from toolcheck._audit.masking.scrubber import NOTHING, Scrubber
from toolcheck._audit.masking.shapes import mask_text
from toolcheck._contracts.schema.schema import Schema

from support.docs import code_blocks, run_example

MARKED = Masker(
    Schema({"properties": {"v": {"x-sensitive": True}, "other": {"x-sensitive": False}}})
)
OPEN = Masker(Schema({"x-sensitive": False}))
SECRET = "Tr0ub'4\"dor &<é>/3"


def other(value, repeated):
    return MARKED.masked({"v": value, "other": repeated}, valid=True)[0]["other"]


def test_the_example_in_the_manual():
    run_example(code_blocks("docs/reference/masking.md")[0], {})["box"].close()


@pytest.mark.parametrize(
    "spell",
    [
        str.upper,
        str.lower,
        quote,
        quote_plus,
        html.escape,
        lambda text: repr(text)[1:-1],
        lambda text: json.dumps(text)[1:-1],
        lambda text: text.replace("'", "''"),
        lambda text: text.encode().hex(),
        lambda text: base64.b64encode(text.encode()).decode().rstrip("="),
    ],
)
def test_a_value_is_found_in_any_spelling(spell):
    assert other(SECRET, f"sent {spell(SECRET)} today") == "sent *** today"


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_password_is_found_inside_longer_base64(user):
    encoded = base64.b64encode(f"{user}:correct-horse-battery".encode()).decode()
    assert len(other("correct-horse-battery", encoded).replace("***", "")) < 13


@pytest.mark.parametrize(
    ("value", "repeated", "shown"),
    [
        ("HIV, call 415-555-0132", "Note: HIV, call 415-555-0132.", "Note: ***."),
        ("ann", "ann@example.com", "***"),
        ("8812 4410 07", "account 8812-441007", "account ***"),
        (4821, "code 4821, order 148210", "code ***, order 148210"),
        ("4821", [4821, 48210], ["***", 48210]),
        ("Ann", "Ann's annual plan", "***'s annual plan"),
        (1, {"quantity": 1, "order": "A-1", "v": 1}, {"quantity": 1, "order": "A-1", "v": "***"}),
        ("no", "no, 'no' is wrong", "no, *** is wrong"),
    ],
)
def test_what_counts_as_a_repeat(value, repeated, shown):
    masker = Masker(Schema({"properties": {"v": {"x-sensitive": True}, "other": True}}))
    scrubber = masker.masked({"v": value}, valid=True)[1]
    assert OPEN.masked(repeated, True, scrubber)[0] == shown


@given(st.text(min_size=8).filter(lambda text: len(text.strip()) >= 9), st.text(), st.text())
def test_no_long_value_survives_in_any_text(value, before, after):
    assert value not in mask_text(before + value + after, Scrubber([value])) or "*" in value


def test_a_result_loses_its_own_secrets_and_those_of_the_call():
    _, known = MARKED.masked({"v": "marmalade"}, valid=True)
    result = {"id": 100, "api_key": "k-77120", "note": "Marmalade, k-77120, ann@example.com"}
    shown, scrubber = OPEN.masked(result, True, known)
    assert shown == {"id": 100, "api_key": "***", "note": "***, ***, ***"}
    assert mask_text("k-77120 for marmalade, ticket 20261226", scrubber) == (
        "*** for ***, ticket 20261226"
    )


def test_a_scrubber_can_be_stored_as_json():
    _, scrubber = MARKED.masked({"v": ["marmalade", 48151623]}, valid=True)
    restored = Scrubber(json.loads(json.dumps(list(scrubber.values)))) | NOTHING
    assert restored.text("marmalade 48151623 42") == "*** *** 42"


def test_too_many_values_mask_a_text_whole():
    assert other([f"value-{n}" for n in range(10_000)], "plain value-77 text") == "plain *** text"
    assert other([f"value-{n}" for n in range(10_001)], "plain text") == "***"


def test_the_given_value_is_never_changed():
    arguments = {"v": ["marmalade"], "other": {"marmalade": ["ann@example.com"]}}
    before = json.dumps(arguments)
    assert "marmalade" not in json.dumps(MARKED.masked(arguments, valid=True)[0])
    assert json.dumps(arguments) == before


def test_a_name_that_a_pattern_could_read_in_very_many_ways():
    arguments = {f"email{'1' * 80}x": 1, f"email{'alt' * 30} x": 2}
    assert OPEN.masked(arguments, valid=True)[0] == arguments
