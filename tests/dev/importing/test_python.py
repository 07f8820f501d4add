"""Plain functions and pydantic models."""

import functools
import math
import re
import sqlite3
import sys
from collections import deque
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum, IntFlag
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Unpack

import annotated_types
import pydantic
import pytest
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from pydantic.json_schema import SkipJsonSchema
from toolcheck._dev.importing.python import import_python
from toolcheck._dev.importing.selection import Selection
from typing_extensions import TypedDict

from support.tools import judged


def imported(value):
    batch = import_python({"app:tool": value}, "_app.json", Selection())
    assert batch.problems == []
    (tool,) = batch.tools
    return tool.contents, "\n".join(tool.notes)


def taking(annotation):
    def tool(value):
        """A tool."""

    tool.__annotations__["value"] = annotation
    return tool


def accepts(contents, value):
    return judged(contents["parameters"], {"value": value})[0].success


class Point(NamedTuple):
    x: int
    y: int


class Size(Enum):
    SMALL = 1
    LARGE = 2


class Options(TypedDict, total=False):
    depth: pydantic.PositiveInt


class Short(BaseModel):
    model_config = ConfigDict(str_max_length=3)
    code: str


POSITIVE = Field(gt=0)


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (Annotated[Decimal, POSITIVE], [0.01, 7], [0, -5, "-5", "0", "abc"]),
        (Annotated[Decimal | None, POSITIVE], [None, 1], [-5, "-5", "abc"]),
        (Annotated[Decimal | int, Field(le=9)], [9, 8.5], [10, "10", "abc"]),
        (Annotated[Decimal, pydantic.BeforeValidator(str), POSITIVE], [1], [-5, "-5"]),
        (list[Annotated[Decimal, Field(ge=Decimal("0.5"))]], [[0.5]], [[0.49], ["0.1"]]),
        (pydantic.condecimal(max_digits=4, decimal_places=2), [99.99, -99.99], [100, -100, 0.001]),
        (pydantic.condecimal(max_digits=4, decimal_places=2, le=500), [99], [100]),
        (pydantic.condecimal(multiple_of=Decimal("0.125"), decimal_places=2), [0.25], [0.125, 0.1]),
        (Decimal, ["19.90", -5, "1e3"], ["abc", "", "NaN"]),
        (Annotated[int, pydantic.AfterValidator(abs), POSITIVE], [1], [0]),
        (Annotated[Sequence[int], Field(max_length=1)], [[1]], [[1, 2]]),
        (time, ["14:30", "14:30:05.5", "14:30:00Z"], ["25:00", "noon"]),
        (pydantic.NaiveDatetime, ["2026-01-02T03:04:05"], ["2026-01-02T03:04:05Z"]),
        (pydantic.AwareDatetime, ["2026-01-02T03:04:05Z"], ["2026-01-02T03:04:05"]),
        (timedelta, ["PT5M"], ["soon"]),
        (pydantic.HttpUrl, ["https://a.example/b"], ["ftp://a.example", "a.example", "http://"]),
        (IPv4Address, ["10.0.0.1"], ["10.0.0.256"]),
        (dict[int, str], [{"-1": "a"}], [{"one": "a"}, {"1": 1}]),
        (dict[Literal["a", "b"], int], [{"a": 1}], [{"c": 1}]),
        (dict[Annotated[str, Field(pattern="^a")], int], [{"ab": 1}], [{"b": 1}]),
        (Point, [[1, 2]], [[1], [1, 2, 3]]),
        (Size | None, [1, None], [3]),
        (Literal["a"] | None, ["a", None], ["b"]),
        (Literal["a", "b"] | None, ["a", None], ["c"]),
        (Options, [{}, {"depth": 1}], [{"depth": 0}]),
        (Short, [{"code": "abc"}], [{"code": "abcd"}]),
        (Annotated[str, Field(pattern=r"\A(?P<n>a+)\z")], ["aa"], ["ba", "ab"]),
    ],
)
def test_the_contract_and_pydantic_agree(annotation, good, bad):
    contents, _ = imported(taking(annotation))
    for value in (*good, *bad):
        try:
            is_valid = TypeAdapter(annotation).validate_python(value) is not ...
        except pydantic.ValidationError:
            is_valid = False
        assert (accepts(contents, value), is_valid) == (value in good,) * 2, value


def test_a_frameworks_own_way_to_refuse_has_a_note():
    class ModelRetry(Exception): ...

    def cancel(number: int):
        raise ModelRetry

    assert "ModelRetry now counts as a crash" in imported(cancel)[1]
    assert imported(taking(int))[1] == ""


def is_even(number):
    return number % 2 == 0


@dataclass
class Span:
    start: int

    def __post_init__(self): ...


class Checked(BaseModel):
    model_config = ConfigDict(populate_by_name=True, str_strip_whitespace=True)
    made: date = Field(default_factory=date.today)
    code: str = Field(validation_alias=pydantic.AliasChoices("code", "id"))

    def model_post_init(self, context): ...


@pytest.mark.parametrize(
    ("annotation", "note"),
    [
        (Annotated[int, pydantic.AfterValidator(is_even)], "value: the validator is_even must"),
        (list[Annotated[int, pydantic.PlainValidator(lambda v: v)]], "validator lambda on line"),
        (Annotated[int, pydantic.WrapValidator(functools.partial(max))] | str, "validator max"),
        (Annotated[int, annotated_types.Predicate(is_even)], "must become a rule"),
        (
            Annotated[int, pydantic.AfterValidator(is_even), pydantic.WithJsonSchema({})],
            "validator is_even",
        ),
        (pydantic.FilePath, "validate_file must become a rule"),
        (pydantic.IPvAnyAddress, "must become a rule"),
        (pydantic.Json[int], "the text is JSON"),
        (pydantic.FutureDate, "lies in the future must become a rule"),
        (Annotated[date | None, Field(gt=date(2020, 1, 1))], "gt=2020-01-01 must become a rule"),
        (Annotated[date | time, Field(gt=date(2020, 1, 1))], "gt=2020-01-01 must become a rule"),
        (pydantic.condecimal(max_digits=4), "max_digits=4 must become a rule"),
        (pydantic.condecimal(gt=0), 'text such as "5" is now refused'),
        (Annotated[Decimal | int, POSITIVE], 'text such as "5" is now refused'),
        (Annotated[int | str, POSITIVE], "any text now passes"),
        (pydantic.constr(to_lower=True), "to_lower is not applied"),
        (pydantic.constr(pattern=r"\d"), "ASCII only"),
        (pydantic.constr(pattern=re.compile("a", re.IGNORECASE)), "flags of its pattern"),
        (pydantic.constr(pattern=re.compile(r"\N{EM DASH}")), "is left out"),
        (Span, "any check in Span.__post_init__ must become a rule"),
        (Checked, "any check in Checked.model_post_init must become a rule"),
        (Checked, "Checked.made: its default is computed"),
        (Checked, "Checked.code: it has several names"),
        (Checked, "strip_whitespace is not applied"),
        (Any, "value has no type"),
        (list[Size] | None, "value: the handler gets the plain value, and not a member of Size"),
        (IntFlag("Mode", "READ WRITE"), "a sum of flags is now refused"),
        (Annotated[float, Field(default=math.inf)], "its default is computed, secret or not JSON"),
        (Annotated[str, Field(json_schema_extra={"maxLength": 3})], "is now enforced"),
        (int | SkipJsonSchema[None], "what SkipJsonSchema hides is now refused"),
        (Annotated[int, POSITIVE, pydantic.WithJsonSchema({})], "comes from WithJsonSchema"),
    ],
)
def test_what_a_schema_cannot_state_is_listed(annotation, note):
    assert note in imported(taking(annotation))[1]


@pytest.mark.parametrize(
    "annotation",
    [
        *(Path, pydantic.SecretStr, pydantic.AnyUrl, IPv4Address, Sequence[int], deque[int]),
        *(Annotated[int | float, POSITIVE], Annotated[Sequence[int], Field(max_length=1)], Short),
    ],
)
def test_pydantics_own_plumbing_is_not_listed_as_a_rule(annotation):
    assert "rule" not in imported(taking(annotation))[1]


def test_a_function_gives_its_docstring_defaults_and_result():
    async def search(
        db: sqlite3.Connection,
        text: "str",
        *tags: str,
        limit: int = Field(10, le=50, alias="max"),
        price: Annotated[Decimal, POSITIVE] = Decimal("9.90"),
        api_key: str = "sk-live-1",
        pin: pydantic.SecretStr = pydantic.SecretStr("1234"),  # noqa: B008
        shop: str = "north",
    ) -> "Awaitable[list[Short]]":
        """Search the shelves.

        It is slow.

        Args:
            text: What to
                look for.
        """

    contents, notes = imported(functools.partial(search, shop="south"))
    properties = contents["parameters"]["properties"]
    assert (contents["name"], contents["risk"]) == ("search", "high")
    assert contents["description"] == "Search the shelves.\n\nIt is slow."
    assert properties["text"] == {"type": "string", "description": "What to look for."}
    assert list(properties) == ["text", "tags", "max", "price", "api_key", "pin"]
    defaults = {name: node["default"] for name, node in properties.items() if "default" in node}
    assert defaults == {"tags": [], "max": 10, "price": 9.9}
    assert contents["returns"]["items"] == {"$ref": "#/$defs/Short"}
    assert "db is left out" in notes and "shop is left out" in notes


@pytest.mark.parametrize(
    ("listed", "rest"),
    [
        ("Args:\n    value: How\n        many.\n\n", "Note:\n    Ask first."),
        ("Parameters\n----------\nvalue : int\n    How many.\n\n", "Notes\n-----\nAsk first."),
        (":param value: How\n    many.\n:type value: int\n", ":returns: The sum."),
    ],
)
def test_only_the_list_of_arguments_leaves_a_description(listed, rest):
    function = taking(int)
    function.__doc__ = f"Count.\n\n{listed}{rest}"
    contents, _ = imported(function)
    assert contents["description"] == f"Count.\n\n{rest}"
    assert contents["parameters"]["properties"]["value"]["description"] == "How many."


def test_unpacked_keywords_are_arguments():
    class Keys(TypedDict):
        size: Annotated[int, POSITIVE, "How many."]
        note: NotRequired[str]

    def tool(**keys: Unpack[Keys]): ...

    schema = imported(tool)[0]["parameters"]
    calls = ({"size": 1}, {"size": 1, "note": "a"}, {}, {"size": 0}, {"size": 1, "note": None})
    assert [judged(schema, call)[0].success for call in calls] == [True, True, False, False, False]
    assert schema["properties"]["size"]["description"] == "How many."


def test_untyped_keywords_are_refused_and_no_note_says_that_they_pass():
    def tool(size: int, **options): ...

    contents, notes = imported(tool)
    assert not judged(contents["parameters"], {"size": 1, "colour": "red"})[0].success
    assert notes == "**options has no type, so the keys that it took are now refused"


def test_a_model_that_tools_take_and_return_is_shared_in_both_forms():
    def first(value: Short, size: Size) -> list[Short]: ...
    def second(value: Short) -> tuple[Short, Size]: ...

    batch = import_python({"a:b": [first, second]}, "_a.json", Selection())
    assert list(batch.definitions) == ["Short", "ShortResult", "Size"]
    assert batch.tools[0].contents["returns"]["items"] == {"$ref": "_a.json#/$defs/ShortResult"}


def test_a_file_may_stand_for_its_module(run_import, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "one_tool_server.py").write_text("print('starting')\ndef ping(host: str): ...")
    done = run_import("--python", f"{tmp_path}/one_tool_server.py:ping")
    assert done.stdout == f"wrote {tmp_path}/schemas/ping.json\n"
    assert "the risk is high, since nothing tells who must agree to: ping" in done.stderr


def test_a_model_is_a_tool_even_if_it_holds_itself():
    class MakeFolder(BaseModel):
        """Make a folder."""

        title: str
        inside: list["MakeFolder"] = []

    contents, _ = imported(MakeFolder)
    assert (contents["name"], contents["description"]) == ("make_folder", "Make a folder.")
    for inner, is_valid in (({"title": "b"}, True), ({}, False), ({"title": "b", "c": 1}, False)):
        result, _ = judged(contents["parameters"], {"title": "a", "inside": [inner]})
        assert result.success == is_valid


def test_one_tool_that_cannot_be_read_stops_no_other():
    def broken(value: "Nowhere"): ...  # noqa: F821
    def opaque(value: int) -> sqlite3.Cursor: ...

    def odd(value: "1 / 0"): ...

    batch = import_python({"app:all": [broken, 5, odd, opaque]}, "_app.json", Selection())
    assert [tool.name for tool in batch.tools] == ["opaque"]
    assert "there is no returns: sqlite3.Cursor has no JSON form" in batch.tools[0].notes
    assert [problem.split(" ")[0] for problem in batch.problems] == ["int", "broken:", "odd:"]


def test_two_models_of_one_name_are_never_shared():
    def tool(name, kind):
        function = taking(pydantic.create_model("Item", size=kind))
        function.__name__ = name
        return function

    batch = import_python({"a:b": [tool("a", int), tool("b", str)]}, "_a.json", Selection())
    assert batch.definitions == {}
    assert [accepts(tool.contents, {"size": 1}) for tool in batch.tools] == [True, False]


@pytest.mark.parametrize(
    ("reference", "said"),
    [
        ("json", "write json as package.module:name"),
        ("json:nothing", "has no attribute 'nothing'"),
        ("math:pi", "float is not a function"),
    ],
)
def test_a_wrong_reference_is_named(run_import, reference, said):
    done = run_import("--python", reference)
    assert (done.exit_code, said in done.stderr) == (2, True)
