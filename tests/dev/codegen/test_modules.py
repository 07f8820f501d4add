import subprocess
import sys

import pytest
from toolcheck import ContractError, generated_v1
from toolcheck._dev.codegen.render import render_package, render_stub

from support.shared import ROOT
from support.tools import (
    CALLER,
    Recorder,
    as_sent,
    closed,
    folder_of,
    import_module,
    make_box,
    write_package,
)

ADDRESS = {"$ref": "_shared.json#/$defs/Address"}
SHARED = {
    "$defs": {
        "Address": closed(["city"], city={"type": "string"}, geo=closed(x={"type": "number"})),
        "AddressGeo": closed(other={"type": "string"}),
        "Card": closed(["n"], n={"type": "string", "pattern": "^4"}),
        "Voucher": closed(["n"], n={"type": "string", "pattern": "^V"}),
        "Payment": {"oneOf": [{"$ref": "#/$defs/Card"}, {"$ref": "#/$defs/Voucher"}]},
        "Tree": closed(children={"type": "array", "items": {"$ref": "#/$defs/Tree"}}),
        "Unused": {"$ref": "#/nowhere"},
    }
}


def tool(name, parameters, **keys):
    return {f"{name}.json": {"name": name, "risk": "read", "parameters": parameters, **keys}}


def bound(module, arguments):
    run = Recorder()
    make_box(module.bind(run=run)).call(module.CONTRACT.name, arguments, CALLER)
    return run.runs[0]


def lint(*paths):
    for check in (["mypy", "--strict"], ["ruff", "check", "--isolated"]):
        command = [sys.executable, "-m", *check, *paths]
        run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
        assert run.returncode == 0, run.stdout[-3000:]


@pytest.mark.slow
def test_a_shared_definition_is_one_class_and_the_schema_picks_a_unions_branch(tmp_path):
    pay = closed(
        to=ADDRESS,
        by={"type": "array", "items": {"$ref": "_shared.json#/$defs/Payment"}},
        tree={"$ref": "_shared.json#/$defs/Tree"},
    )
    files = {"_shared.json": SHARED, **tool("ship", closed(to=ADDRESS)), **tool("pay", pay)}
    package = write_package(tmp_path, files)
    ship, pay, shared = (import_module(package, name) for name in ("ship", "pay", "_shared"))
    sent = {"to": {"city": "x"}, "by": [{"n": "V1"}, {"n": "41"}], "tree": {"children": [{}]}}
    args = bound(pay, sent)
    assert type(args.to) is type(bound(ship, {"to": {"city": "x"}}).to) is shared.Address
    assert [type(payment) for payment in args.by] == [shared.Voucher, shared.Card]
    assert type(args.tree.children[0]) is shared.Tree
    with pytest.raises(ValueError, match="frozen"):
        args.to = None
    lint(package)


def test_adding_a_tool_changes_no_other_file():
    files = {"_shared.json": SHARED, **tool("m", closed(to=ADDRESS, item=closed(a={})))}
    before = dict(render_package(folder_of(files)))
    other = closed(geo={"$ref": "_shared.json#/$defs/AddressGeo"}, item=closed(b={}))
    after = dict(render_package(folder_of({**tool("a", other), **files, **tool("z", other)})))
    assert {name: after[name] for name in before} == before


def test_names_that_give_one_module_collide():
    with pytest.raises(ContractError, match="would both be the module get_user"):
        list(render_package(folder_of({**tool("getUser", {}), **tool("get-user", {})})))


@pytest.mark.slow
def test_text_in_a_schema_stays_text(tmp_path):
    planted = tmp_path / "planted"
    code = f"__import__('pathlib').Path({str(planted)!r}).touch()"
    texts = [
        f'"""\n{code}\n"""',
        f"'+{code}+'",
        f'\\"""; {code} #',
        "{{ 7*7 }} {% raw %} \\N{x} \\",
        f'\r{code}\x00\x0c\x1b\u2028\u202e\u200b 订单 😀 "',
        "# type: ignore\n# mypy: ignore-errors",
    ]
    injected = {"customTypePath": "os.system", "x-python-type": code, "default_factory": code}
    properties = {
        f"p{i}": {"enum": texts, "default": text, "description": text, "title": text, **injected}
        for i, text in enumerate(texts)
    }
    properties |= {text: {**closed(a={"pattern": '"""'}), "description": text} for text in texts}
    name = '1 coding:utf-7 """ 查询'
    keys = {"description": texts[0], "errors": {"E": texts[2]}, "rules": [*texts, "run", "class"]}
    files = {**tool(name, closed(**properties), **keys), **tool("class", closed(**properties))}
    package = write_package(tmp_path, files)
    contract = folder_of(files).contracts[name]
    (package / "stub.py").write_bytes(render_stub(contract, ".tool_1_coding_utf_7_查询").encode())
    stub = import_module(package, "stub")
    assert stub.tool.contract == contract
    assert make_box(stub.tool).call(name, {}, CALLER).code == "NOT_IMPLEMENTED"
    sent = {text: {} for text in texts}
    defaults = {f"p{i}": text for i, text in enumerate(texts)}
    module = import_module(package, "class_")
    assert as_sent(bound(module, sent)) == sent | defaults
    assert module.Arguments().p4 == texts[4]
    assert not planted.exists()
    lint(package)


def test_a_result_model_reaches_the_model_under_its_json_keys(tmp_path):
    fields = {
        "from": {"type": "string"},
        "note": {"type": "string"},
        "owner": {"type": ["string", "null"]},
    }
    returns = closed(["from"], **fields, size={"type": "integer", "default": 5})
    module = import_module(write_package(tmp_path, tool("t", {}, returns=returns)), "t")
    for given, data in (({}, {}), ({"note": None, "owner": None}, {"owner": None})):
        run = Recorder(module.Result(from_="a", **given))
        assert make_box(module.bind(run=run)).call("t", "", CALLER).data == {
            "from": "a",
            "size": 5,
            **data,
        }


TYPED = """
from typing import Protocol

from toolcheck import CallContext, Ok, Refusal, Toolbox

from generated import add_order_note as note
from generated import refund_order as refund


class Book: ...


class HasOrderId(Protocol):
    @property
    def order_id(self) -> str: ...


def shared_rule(args: HasOrderId, ctx: CallContext[Book]) -> None:
    if not args.order_id:
        raise Refusal("NO")


async def add(args: note.Arguments, ctx: CallContext[Book]) -> Ok[note.Result]:
    return Ok(note.Result(note_id=args.note))


def pay(args: refund.Arguments, ctx: CallContext[Book]) -> refund.Result:
    print(args.amount)  # type: ignore[attr-defined]
    refund.Result(refund_id=1)  # type: ignore[arg-type]
    return {"refund_id": "R1"}  # type: ignore[return-value]


def wrong_result(args: refund.Arguments, ctx: CallContext[Book]) -> note.Result:
    return note.Result(note_id="N1")


def says_false(args: object, ctx: CallContext[Book]) -> bool:
    return False


r = shared_rule
rules: note.Rules[Book] = {"order_exists": r, "caller_owns_order": r}
tools = [
    note.bind(run=add, rules=rules),
    refund.bind(run=pay),
]
Toolbox(tools, deps=Book())
Toolbox(tools, deps="not a book")  # type: ignore[misc]
note.bind(run=add, rules={"order_exists": r})  # type: ignore[typeddict-item]
note.bind(run=add)  # type: ignore[call-arg]
note.bind(
    run=add,
    rules={"order_exists": r, "caller_owns_order": says_false},  # type: ignore[typeddict-item]
)
refund.bind(run=wrong_result)  # type: ignore[arg-type]
"""


@pytest.mark.slow
def test_mypy_catches_each_mistake_and_accepts_a_shared_rule(tmp_path):
    """Strict mode reports an ignore that is not needed, so a lost error fails too."""
    (tmp_path / "typed.py").write_text(TYPED)
    command = [sys.executable, "-m", "mypy", "--strict", tmp_path / "typed.py"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout


def test_an_open_union_binds_as_the_branch_that_declares_the_keys(tmp_path):
    everything = {"type": "object", "properties": {"kind": {"const": "all", "default": "all"}}}
    by_tag = {"type": "object", "properties": {"kind": {"const": "tag"}, "tag": {}}}
    files = tool("wipe", closed(scope={"anyOf": [everything, by_tag]}))
    wipe = import_module(write_package(tmp_path, files), "wipe")
    assert type(bound(wipe, {"scope": {"tag": "old"}}).scope) is wipe.ScopeTag
    assert type(bound(wipe, {"scope": {}}).scope) is wipe.ScopeAll


def test_a_result_that_was_only_ever_constructed_has_its_data(tmp_path):
    returns = closed(["from"], **{"from": closed(n={"type": "integer"})})
    module = import_module(write_package(tmp_path, tool("t", {}, returns=returns)), "t")
    made = module.Result.model_construct(from_=module.ResultFrom.model_construct(n=1))
    result = make_box(module.bind(run=Recorder(made))).call("t", "", CALLER)
    assert result.data == {"from": {"n": 1}}


def test_bind_without_rules_lists_them(tmp_path):
    files = tool("t", {}, rules=["is_open", "is_mine"])
    with pytest.raises(ContractError, match=r"(?s)is_open is not registered.*is_mine is not"):
        import_module(write_package(tmp_path, files), "t").bind(run=Recorder())


def test_a_module_from_a_newer_toolcheck_is_refused():
    stated = {"name": "t", "parameters": {}}
    with pytest.raises(ContractError, match="needs quotas, x-later: upgrade"):
        generated_v1.contract({**stated, "quotas": [1]}, requires=["budgets", "x-later"])
