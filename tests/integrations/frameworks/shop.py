"""A small application with every kind of tool, and a folder in which to see what it did."""

import json
import os
from datetime import timedelta
from pathlib import Path

from toolcheck import Context, Preview, Refusal, Tool, Toolbox, read_contract

from support.shared import read_lines

SECRET = "hunter2-db-password"
ALICE = Context(user_id="alice", tenant_id="shop", permissions={"refund"})
BOB = Context(user_id="bob", tenant_id="shop", permissions={"refund", "approve:refund"})

_ORDER = {"order": {"type": "string", "pattern": "^A[0-9]+$"}}
_CENTS = {"cents": {"type": "integer", "minimum": 1}}
_OPTIONAL = {"title": {"type": "string", "title": "Heading"}, "ctx": {"type": "string"}}
_PYPROJECT = """
[tool.toolcheck]
app = "noisy:toolbox"
authenticate = "noisy:authenticate"

[tool.toolcheck.context]
user_id = "alice"
tenant_id = "shop"
permissions = ["refund"]
"""
_NOISY = """
import os
from integrations.frameworks.shop import authenticate, toolbox

print("noise from an import")
os.write(1, b"noise from a library")
"""


def _contract(name, properties, **more):
    required = [key for key in properties if key not in _OPTIONAL]
    parameters = {"type": "object", "properties": properties, "required": required}
    closed = {**parameters, "additionalProperties": False}
    return read_contract(
        {"name": name, "description": f"The {name}.", "parameters": closed, **more}
    )


def _run(args, ctx):
    print("noise from a handler", end="")
    with (ctx.deps / "runs.jsonl").open("a") as runs:
        runs.write(json.dumps({"by": ctx.user_id, **args}) + "\n")
    return {"for": ctx.user_id}


def _crash(args, ctx):
    raise ConnectionError(f"cannot log in with {SECRET}")


def _is_open(args, ctx):
    if args["order"] == "A0" or (ctx.deps / "closed").exists():
        raise Refusal("ORDER_CLOSED", "The order is closed.")


def _preview(args, ctx):
    fee = " less a fee" if (ctx.deps / "fee").exists() else ""
    return Preview(f"Refund {args['cents']} cents{fee}.", [args["order"]])


def _at_least(cents):
    return {"properties": {"cents": {"minimum": cents}}}


def toolbox(folder=None, **options):
    folder = Path(folder or os.getcwd())
    refund = _contract(
        "refund",
        _ORDER | _CENTS,
        risk="high",
        rules=["is_open"],
        permissions=["refund"],
        review_if=_at_least(1000),
    )
    returns = {"type": "object", "properties": {"for": {"type": "string"}}, "required": ["for"]}
    tools = [
        Tool(_contract("look_up", _ORDER | _OPTIONAL, risk="read", returns=returns), run=_run),
        Tool(_contract("sync", _ORDER, risk="write"), run=_crash),
        Tool(_contract("credit", _CENTS, risk="write", confirm_if=_at_least(100)), run=_run),
        Tool(_contract("shop/close", {}, risk="high"), run=_run),
        Tool(_contract("wipe", {}, risk="high", permissions=["admin"]), run=_run),
        Tool(refund, run=_run, rules={"is_open": _is_open}, preview=_preview),
    ]
    state = {"store": folder / "state.db", "audit": folder / "audit.jsonl"}
    return Toolbox(tools, deps=folder, **(state | options))


def authenticate(request):
    people = {"Bearer alice": ALICE, "Bearer bob": BOB}
    return people.get(request.headers.get("authorization"))


class Shop:
    """The application as a project on disk."""

    def __init__(self, folder, **options):
        self.folder, self.box, self._earlier_records = Path(folder), toolbox(folder, **options), 0

    @classmethod
    def create(cls, folder):
        (folder / "schemas").mkdir(parents=True)
        (folder / "pyproject.toml").write_text(_PYPROJECT)
        (folder / "noisy.py").write_text(_NOISY)
        return cls(folder)

    def reset(self):
        """Servers are slow to start, so tests take turns with one."""
        for name in ("runs.jsonl", "fee", "closed"):
            (self.folder / name).unlink(missing_ok=True)
        for pending in self.box.pending(ALICE):
            self.box.reject(pending.id, ALICE)
        self.box.purge(timedelta())  # or an MCP client would be told of the last test's call
        self._earlier_records = len(self._lines("audit.jsonl"))

    def set(self, condition):
        (self.folder / condition).touch()

    def waiting(self, person=ALICE):
        return self.box.pending(person)

    def runs(self):
        return self._lines("runs.jsonl")

    def audit(self):
        return self._lines("audit.jsonl")[self._earlier_records :]

    def _lines(self, name):
        return read_lines(self.folder / name) if (self.folder / name).exists() else []
