"""Every guard of a contract reaches its generated module, and no release drops one in silence."""

import subprocess
import sys

import pytest
from toolcheck import ContractError, read_contract
from toolcheck._dev.codegen.render import render_stub

from release.released import run_released
from support.shared import ROOT
from support.tools import CALLER, Recorder, closed, import_module, make_box, write_package

BASE = {"name": "pay", "risk": "write", "parameters": closed(amount={"type": "integer"})}
CONDITIONS = {"confirm_when": {"is_new": "A new payee."}, "review_when": {"is_big": "A big sum."}}
NEW = {
    "confirm_when": {"confirm_when": CONDITIONS["confirm_when"]},
    "review_when": {"review_when": CONDITIONS["review_when"]},
    "idempotent": {"idempotent": True},
    "budgets": {"budgets": [{"name": "a_day", "sum": "/amount", "max": 9.5, "within": "24h"}]},
    "x_from": {"parameters": closed(to={"type": "string", "x-from": ["user"]})},
    "unsourced": {
        "unsourced": "refuse",
        "parameters": closed(to={"type": "string", "x-from": ["user"]}),
    },
    "x_under": {"parameters": closed(path={"type": "string", "x-under": ["/srv"]})},
    "rich": {"parameters": closed(day={"type": "string", "format": "date"})},
}
FILES = {f"{name}.json": {**BASE, **keys, "name": name} for name, keys in NEW.items()}


def test_each_new_key_is_in_the_modules_contract(tmp_path):
    package = write_package(tmp_path, FILES)
    for stated in FILES.values():
        assert read_contract(stated) == import_module(package, stated["name"]).CONTRACT


TRY_EACH = """
import importlib, sys
sys.path.insert(0, ".")
for name in sys.argv[2:]:
    try:
        importlib.import_module(f"{sys.argv[1]}.{name}")
        print(name)
    except TypeError as error:
        assert "requires" in str(error)
"""


@pytest.mark.slow
def test_the_release_loads_only_a_module_that_uses_nothing_new(tmp_path):
    package = write_package(tmp_path, {**FILES, "pay.json": {**BASE, "rules": ["is_open"]}})
    assert run_released("-c", TRY_EACH, package.name, *NEW, "pay", cwd=tmp_path) == "pay\n"


def test_conditions_are_bound_like_rules(tmp_path):
    stated = {**BASE, **CONDITIONS, "parameters": closed(amount={}, condition=closed(a={}))}
    package = write_package(tmp_path, {"pay.json": stated})
    pay = import_module(package, "pay")
    conditions = {"is_new": lambda args, ctx: False, "is_big": lambda args, ctx: args.amount > 5}
    box = make_box(pay.bind(run=Recorder(), conditions=conditions))
    assert [box.check("pay", {"amount": n}, CALLER).needs for n in (5, 6)] == [None, "review"]
    with pytest.raises(ContractError, match=r"(?s)is_new.*is_big"):
        pay.bind(run=Recorder())

    (package / "stub.py").write_text(render_stub(pay.CONTRACT, ".pay"))
    unfinished = make_box(import_module(package, "stub").tool)
    assert unfinished.check("pay", {}, CALLER).needs == "review"


TYPED = """
from toolcheck import CallContext

from .pay import Arguments, bind


def run(args: Arguments, ctx: CallContext) -> None: ...


async def yes(args: Arguments, ctx: CallContext) -> bool:
    return True


bind(run=run, conditions={"is_new": yes, "is_big": yes})
bind(run=run)  # type: ignore[call-arg]
bind(run=run, conditions={"is_new": yes})  # type: ignore[typeddict-item]
bind(run=run, conditions={"is_new": yes, "is_big": run})  # type: ignore[typeddict-item]
"""


@pytest.mark.slow
def test_mypy_catches_a_missing_condition_and_one_that_gives_no_bool(tmp_path):
    package = write_package(tmp_path, {"pay.json": {**BASE, **CONDITIONS}})
    (package / "typed.py").write_text(TYPED)
    command = [sys.executable, "-m", "mypy", "--strict", package]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout
