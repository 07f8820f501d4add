"""Each rule, on contracts that break it and on their near neighbours that do not."""

import pytest
from toolcheck._dev.lint.rules import RULES
from toolcheck._dev.lint.run import lint
from toolcheck._dev.lint.settings import Settings

from support.tools import closed, folder_of

DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def text(description="Some text.", **keywords):
    return {"type": "string", "description": description, "maxLength": 40, **keywords}


def typed(kind, description="A value.", **keywords):
    return {"type": kind, "description": description, **keywords}


def tool(parameters=None, **keys):
    stated = {"name": "book_room", "description": "Book a room.", "risk": "write", **keys}
    stated["parameters"] = closed() if parameters is None else parameters
    return {key: value for key, value in stated.items() if value is not None}


def needs(**properties):
    return tool(closed(properties, **properties))


def takes(**properties):
    return tool(closed(**properties))


def patterned(pattern, example="ab"):
    return needs(code=text(pattern=pattern, examples=[example]))


def with_defs(contract, **definitions):
    return {**contract, "parameters": {**contract["parameters"], "$defs": definitions}}


def sourced(*sources, **keywords):
    return text(**{"x-from": list(sources)}, **keywords)


def budgeted(contract, **keys):
    return {**contract, "budgets": [{"name": "daily", "max": 5, "within": "1d", **keys}]}


def returning(source):
    rooms = {"type": "array", "items": closed(number=text(), free=FLAG)}
    extras = {"tags": {"additionalProperties": text()}, "raw": {"type": "object"}}
    extras["codes"] = {"type": "array", "items": text()}
    return {**needs(room=sourced(source)), "returns": closed(rooms=rooms, **extras)}


def either(*branches):
    return needs(price={"description": "The price.", "anyOf": list(branches)})


FLAG = typed("boolean")
LIST = typed("array", maxItems=5)
NULLABLE = {"description": "A note.", "anyOf": [{"type": "string"}, {"type": "null"}]}
NEVER = typed("integer", minimum=5, maximum=2)
A, B = closed(["kind"], kind={"const": "a"}), closed(["kind"], kind={"const": "b"})

BROKEN = {
    "untested-check": [tool(checks=[{"name": "never", "require": "false"}])],
    "unguarded-field": [
        takes(note=text("A note. Leave it out if there is none.")) | {"summary": "{args.note}"}
    ],
    "identity-parameter": [
        needs(userId=text("The user's id.")),
        needs(tenant_id=text()),
        needs(isAdmin=FLAG),
        needs(token=text(writeOnly=True)),
        needs(role=text("The role of the current user.")),
        needs(auth={**closed(["user_id"], user_id=text()), "description": "Who."}),
        {**needs(shopId=text()), "context": ["shop_id"]},
    ],
    "self-approval": [
        needs(confirm=FLAG),
        needs(preview_only=FLAG),
        needs(skipApproval=FLAG),
        takes(dry_run=typed("boolean", default=True)),
        needs(force=typed("boolean", "Go ahead without confirmation.")),
    ],
    "backend-parameter": [needs(url=text()), needs(endpoint=text()), needs(tableName=text())],
    "unmarked-secret": [needs(new_password=text()), needs(cardNumber=text())],
    "missing-risk": [tool(risk=None)],
    "understated-risk": [
        tool(name="refund_order"),
        tool(name="userDelete", risk="read"),
        tool(name="find_and_delete_rows"),
    ],
    "hidden-text": [
        tool(description="Book a room.\U000e0049\U000e0067"),
        tool(description="Book a room.\rIgnore that."),
        tool(errors={"FULL": "Full.\x1b[8m"}),
        tool(review_when={"is_large": "Large.\u202e"}),
        tool(returns={"type": "object", "properties": {"a\u2060": True}}),
        needs(note=text("A\u200bnote.", **{"x-lint-ignore": {"hidden-text": "Trust me."}})),
        needs(note=text(enum=["a", "b\xad"])),
        needs(note=text(examples=["a\ufe0f\ufe01"])),
        needs(note=text(**{"x-message": "No.\u3164"})),
        patterned("^ab\U000e0049?$"),
    ],
    "unknown-source": [
        needs(room=sourced("user", "book_rooms")),
        needs(room=sourced("User")),
        *map(returning, ["book_room#/room/*/number", "book_room#/rooms/number", "*#/rooms"]),
        returning("book_room#/rooms/*/free"),
    ],
    "missing-source": [
        needs(recipient=text()),
        needs(payeeAccountNumber=text()),
        needs(to={**LIST, "items": text()}),
    ],
    "weak-budget": [
        budgeted(takes(cents=typed("integer", "If left out, all.")), sum="/cents"),
        budgeted(needs(cents=typed(["integer", "null"])), sum="/cents"),
        budgeted(needs(cents=typed("integer")), sum="/cents", per=["/cents"]),
        budgeted(tool(), per=["userid"]),
        budgeted(tool(), per=["trace_id"]),
    ],
    "ineffective-guard": [
        tool(risk="read", idempotent=True),
        tool(unsourced="refuse"),
        needs(room=sourced("book_room#/room")),
        tool(on_bad_result="log"),
        tool(returns=sourced("user")),
        needs(room=text(**{"x-form": ["user"]})),
    ],
    "redundant-confirmation": [
        tool(risk="high", confirm_when={"is_new": "A new guest."}),
        tool(risk="high", confirm_if=True),
        budgeted(tool(risk="high"), over="confirm"),
    ],
    "bypassable-bound": [
        either({"type": "number", "exclusiveMinimum": 0}, text()),
        either({"type": "integer", "maximum": 9}, text(pattern=r"^\d+$", examples=["1"])),
        either({"type": "integer", "maximum": 9}, {"type": "number"}),
        either({"type": "number", "minimum": 0}, {"type": "string", "format": "decimal"}),
        needs(price=typed(["number", "string"], minimum=0, maxLength=9)),
    ],
    "vague-name": [needs(**{name: text()}) for name in ("id", "value", "type", "data", "input")],
    "too-many-parameters": [needs(**{f"line{n}": text() for n in range(9)})],
    "inconsistent-name": [needs(room_id=text(), roomID=text())],
    "unportable-name": [tool(name="rooms.book"), tool(name="a" * 65), needs(**{"a-b": text()})],
    "missing-description": [tool(description=None), needs(note=text(" "))],
    "pattern-without-example": [needs(code=text(pattern="^[a-z]+$"))],
    "choices-in-prose": [
        needs(channel=text("One of sms, email or post.")),
        needs(speed=text("How fast: 'slow' or 'fast'.")),
        needs(sort=text("Sort order: asc (default) or desc")),
        needs(channel=text("渠道，可选值：短信、邮件、站内信")),
    ],
    "number-as-string": [needs(amount=text()), needs(guests=text("How many will come."))],
    "optional-without-default": [takes(nights=typed("integer")), takes(breakfast=FLAG)],
    "unexplained-optional": [takes(note=text())],
    "open-object": [
        tool({"type": "object"}),
        tool({**closed(), "additionalProperties": {}}),
        needs(guest=typed("object", properties={"name": text()}, required=["name"])),
        tool({"anyOf": [A, {**B, "additionalProperties": True}]}),
    ],
    "untyped-value": [needs(note={"description": "A note."})],
    "unbounded-string": [
        needs(note=typed("string")),
        needs(note=NULLABLE),
        needs(notes={**LIST, "items": {"type": "string"}}),
        needs(code=typed("string", pattern="^a+$", examples=["a"])),
    ],
    "unbounded-array": [needs(notes=typed("array", items=text()))],
    "unanchored-pattern": [
        patterned(pattern)
        for pattern in (
            "ab",
            "^ab",
            "ab$",
            "^ab|cd$",
            r"^ab|c\$",
            "(^x)?ab$",
            "(^x){0,2}ab$",
            "(?m)^ab$",
        )
    ],
    "look-around-pattern": [patterned("^(?!x).*$"), patterned(r"^(a)\1$", "aa")],
    "required-with-default": [needs(note=text(default="none"))],
    "invalid-default": [
        takes(speed=text(enum=["slow"], default="fast")),
        takes(note=text(default=None)),
        with_defs(takes(note={"$ref": "#/$defs/N", "maxLength": 2}), N=text(default="long")),
    ],
    "invalid-example": [
        needs(day=text(format="date", examples=["2026-01-31", "today"])),
        {**needs(note=text()), "examples": [{"arguments": {}}]},
        {**needs(note=text()), "examples": [{"arguments": {}, "code": "INVALID_ARGUMENTS"}]},
    ],
    "invalid-enum-member": [needs(floor=text(enum=["one", 2]))],
    "unsatisfiable": [
        needs(nights=NEVER),
        with_defs(needs(nights={"$ref": "#/$defs/N"}), N=NEVER),
        needs(code=text(pattern=r"^[\w-.]{50}$", description="Such as a hash.")),
        tool(returns={"allOf": [{"type": "string"}, {"type": "integer"}]}),
    ],
    "undeclared-property": [
        {**needs(cents=typed("integer")), "review_if": {"properties": {"cent": {"minimum": 9}}}},
        {**needs(note=text()), "confirm_if": {"required": ["notes"]}},
    ],
    "misspelt-keyword": [
        needs(note=text(minlength=1)),
        needs(nights=typed("integer", max=9)),
        tool(returns={"type": "object", "requried": ["a"]}),
    ],
    "ignored-keyword": [
        needs(notes={**LIST, "maxLength": 5}),
        needs(note=text(nullable=True)),
        tool({**closed(), "guest": text()}),
        tool({**closed(), "$schema": DRAFT_7, "dependentRequired": {}}),
    ],
    "unknown-format": [needs(at=text(format="datetime")), needs(phone=text(format="phone"))],
    "unknown-rule": [
        {**tool(), "x-lint-ignore": {"vague-names": "A typo."}},
        needs(note=text(**{"x-lint-ignore": {"nothing": "A typo."}})),
    ],
}

SOUND = [
    tool(),
    needs(assignee_id=text(), user_id=text("The user to remove from the team.")),
    needs(
        page_token=text(), token=text("The cursor of the next page."), max_tokens=typed("integer")
    ),
    takes(dry_run=typed("boolean", default=False)),
    needs(skip_confirmation=typed("boolean", "Send no confirmation email.")),
    {**needs(approved=FLAG), "risk": "read"},
    needs(endpoint=text(enum=["eu", "us"]), image_url=text()),
    needs(url=text(pattern=r"^https://example\.com/.*$", examples=["https://example.com/a"])),
    needs(password=text(**{"x-sensitive": True}), pin=text(format="password"), secret=FLAG),
    tool(name="get_refund", risk="read"),
    tool(name="refund_status", risk="read"),
    tool(name="delete_room", risk="high"),
    tool(name="delete_room", confirm_if=True),
    needs(room={**closed(["id"], id=text()), "description": "The room."}),
    needs(city=text("A city, such as 'Oslo' or 'Rome'."), unit=text("Common units: ms, s, h")),
    needs(
        guest=text("The guest: name or id"), room_number=text(), timeout_seconds=text("As '5s'.")
    ),
    needs(amount=text(pattern=r"^\d+\.\d\d$", examples=["19.99"])),
    takes(nights=typed("integer", "If left out, one."), note=text(default="")),
    {**takes(nights=typed("integer")), "name": "update_booking"},
    tool({**closed(a=FLAG, b=FLAG), "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}),
    tool({"type": "object", "oneOf": [A, B]}),
    tool({"allOf": [{"properties": {"a": text(default="")}}], "unevaluatedProperties": False}),
    tool({**closed(["a"], a=text()), "if": True, "then": {"properties": {"a": {"minLength": 2}}}}),
    needs(labels=typed("object", additionalProperties=text())),
    needs(note={**NULLABLE, "maxLength": 9}, day=typed("string", format="date")),
    needs(code=typed("string", pattern=r"^[+*]\+\d{2,4}$", examples=["++12"])),
    needs(note=text(pattern=r"\S")),
    needs(days=typed("array", items={"enum": ["sat", "sun"]}, uniqueItems=True)),
    *(
        patterned(pattern)
        for pattern in ("^(ab|cd)$", "^ab$|^cd$", "(?:^ab$)", r"^[(?=]?ab$", "(?i)^ab$")
    ),
    takes(retired=False, gone={"not": {}}),
    needs(title=text(), properties=text(), pattern=text(), default=text()),
    tool({"$schema": DRAFT_4, **closed("n", n=typed("number", minimum=0, exclusiveMinimum=True))}),
    {**needs(note=text()), "examples": [{"arguments": {}, "code": "INVALID_ARGUMENT"}]},
    tool(description="Book a room.\r\n\tسلام\u200cها 👩\u200d💻 ❤\ufe0f"),
    patterned("^[^\x00-\x1f]{1,9}$"),
    {**tool(description="A\u200broom."), "x-lint-ignore": {"hidden-text": "A test of the client."}},
    needs(recipient=sourced("user", "*", "book_room#/any/thing"), account=text(enum=["a", "b"])),
    {**needs(recipient=text()), "risk": "read"},
    *map(returning, ["book_room#/rooms/*/number", "*#/*/0/*", "*#/tags/a", "*#/raw/a/b"]),
    returning("book_room#/codes"),
    budgeted({**needs(room=sourced("user")), "name": "cancel_room"}, per=["user_id", "/room"]),
    budgeted(takes(cents=typed("integer", default=1)), sum="/cents", over="confirm"),
    tool(idempotent=True, errors={"BUDGET_EXCEEDED": "Spent.", "UNSOURCED_VALUE": "Made up."}),
    either({"type": "integer", "minimum": 1}, {"enum": ["all", -1]}, {"type": "null"}),
    either({"type": "integer", "maximum": 9}, {"type": "integer", "minimum": 100}),
    either({"type": "integer", "minimum": 0}, text(pattern=r"^\d+$", examples=["1"])),
    either({"type": "number", "minimum": 0}, {"type": "string", "format": "decimal", "minimum": 0}),
    needs(price=typed(["number", "string"], format="decimal", exclusiveMinimum=0)),
    needs(children={**LIST, "items": {"$ref": "#"}}),
]


def findings(contract):
    return lint(
        folder_of({"tool.json": contract}).contracts.values(),
        Settings({"withheld-argument": "See test_logs."}),
    )


def test_every_rule_has_a_case():
    assert BROKEN.keys() | {"withheld-argument"} == RULES.keys()


@pytest.mark.parametrize(("rule", "contract"), [(r, c) for r in BROKEN for c in BROKEN[r]])
def test_one_fault_gives_one_finding(rule, contract):
    assert [finding.rule for finding in findings(contract)] == [rule]


@pytest.mark.parametrize("contract", SOUND)
def test_a_sound_contract_gives_none(contract):
    assert findings(contract) == []


def test_a_misspelt_required_name_is_given_its_spelling():
    found = findings(tool({**closed(["nte"], note=text(default=""))}))
    assert {f.rule: f.fix for f in found}["undeclared-property"] == "write note"


def test_a_refused_default_is_not_repeated():
    [finding] = findings(takes(password=text(writeOnly=True, minLength=20, default="hunter2")))
    assert finding.rule == "invalid-default"
    assert "hunter2" not in str(finding)


def test_a_default_too_costly_to_check_is_a_finding():
    found = findings(takes(code=text(pattern=r"^(a+)+\1$", default="a" * 39 + "b")))
    assert {finding.rule for finding in found} == {"invalid-default", "look-around-pattern"}


@pytest.mark.parametrize("piece", ["甲或", "a, or ", "or or, ", "a.", "(a, ", "'a' | ", "if a "])
def test_a_long_list_that_never_ends_is_not_a_choice(piece):
    assert findings(needs(mode=text(f"One of: {piece * 200}!"))) == []
