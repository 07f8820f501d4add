"""The manual's examples, as written, and the message for a missing extra."""

import importlib
import json
import sys
from pathlib import Path

import pytest
from agents.testing import ScriptedModel
from click.testing import CliRunner
from mcp import StdioServerParameters
from pydantic_ai.models.function import FunctionModel
from toolcheck._cli import cli

from integrations.frameworks import agents_host, langchain_host, pydantic_host
from integrations.frameworks.mcp_host import YES, over_http, serving, talk, told
from support.docs import code_blocks, run_example
from support.shared import read_lines

REFUND = ("refund_order", {"order_id": "100002", "amount_cents": 1999})
EXAMPLES = {
    "pydantic_ai": lambda: (FunctionModel(pydantic_host.obedient), pydantic_host.prompt(*REFUND)),
    "openai_agents": lambda: (
        ScriptedModel([[agents_host.calling(*REFUND)], agents_host.ECHO]),
        "Go.",
    ),
    "langchain": lambda: (
        langchain_host.Obedient(),
        langchain_host.prompt(REFUND)["messages"][0]["content"],
    ),
}


@pytest.fixture(autouse=True)
def own_order_book(tmp_path, monkeypatch):
    monkeypatch.setenv("ORDERS_STATE", str(tmp_path / "state"))


@pytest.mark.parametrize(("agreed", "code"), [(True, "OK"), (False, "CANCELLED")])
@pytest.mark.parametrize("module", EXAMPLES)
@pytest.mark.slow
def test_a_framework_example_asks_and_then_refunds(module, agreed, code, capsys):
    shared, *examples = code_blocks("docs/reference/frameworks.md")
    [example] = [text for text in examples if f"from toolcheck.{module} import" in text]
    questions, (model, request) = [], EXAMPLES[module]()
    names = {"model": model, "ask": lambda summary: questions.append(summary) or agreed}
    names = run_example(shared, names)
    run_example(example, names | {"request": request})
    names["box"].close()
    assert questions == ["Refund 19.99 of order 100002 to the account that paid."]
    assert json.loads(capsys.readouterr().out)["code"] == code


@pytest.mark.slow
def test_the_mounted_server_refunds(monkeypatch):
    monkeypatch.setenv("DESK_TOKEN", "a-token")
    names = run_example(*code_blocks("docs/reference/mcp.md"), {})
    with serving(names["app"]) as url:
        result = talk(over_http(url, "a-token"), lambda c: c.call_tool(*REFUND), answer=YES)
    assert told(result)["data"] == {"refund_id": "R1"}


@pytest.mark.slow
def test_the_desktop_settings_work_from_any_folder(example, tmp_path):
    [settings] = code_blocks("docs/reference/mcp.md", "json")
    settings = settings.replace("/PATH/TO/PROJECT/.venv/bin", str(Path(sys.executable).parent))
    [server] = json.loads(settings.replace("/PATH/TO/PROJECT", str(example)))["mcpServers"].values()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    started = StdioServerParameters(**server, cwd=elsewhere)
    result = talk(started, lambda client: client.call_tool(*REFUND), "auto", YES)
    assert told(result)["code"] == "OK"
    assert read_lines(example / ".toolcheck/audit.jsonl")[-1]["decided_by"] == "demo-user"
    assert list(elsewhere.iterdir()) == []


def install_hint(extra):
    return f'toolcheck needs its {extra} extra for this: pip install "PATH/TO/toolcheck[{extra}]"'


@pytest.mark.parametrize(
    ("module", "package"),
    [
        ("mcp", "mcp"),
        ("pydantic_ai", "pydantic_ai"),
        ("openai_agents", "agents"),
        ("langchain", "langchain"),
    ],
)
def test_a_missing_extra_is_named_in_one_line(module, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)  # Python's way of saying "not installed"
    monkeypatch.delitem(sys.modules, f"toolcheck.{module}", raising=False)
    with pytest.raises(ImportError) as raised:
        importlib.import_module(f"toolcheck.{module}")
    assert str(raised.value) == install_hint(module.replace("_", "-"))


def test_the_command_names_its_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    done = CliRunner().invoke(cli, ["mcp"])
    assert (done.exit_code, done.stderr) == (2, f"error: {install_hint('mcp')}\n")
