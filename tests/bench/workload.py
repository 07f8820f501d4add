"""The tool that the benchmarks call: a typed refund with one rule and an idle handler."""

import json
import tempfile
from pathlib import Path

from toolcheck import Context, Refusal

from support.tools import closed, import_module, write_package

CALLER = Context(user_id="u1", tenant_id="t1", permissions={"orders:refund"})
VALID = json.dumps({"order_id": "100001", "amount_cents": 1999, "reason": "The parcel was damaged"})
INVALID = json.dumps({"order_id": "x", "amount_cents": 0, "reason": "The parcel was damaged"})

_scratch = tempfile.TemporaryDirectory(prefix="toolcheck-bench-")
SCRATCH = Path(_scratch.name)


def contract(name="refund", risk="read"):
    return {
        "name": name,
        "description": "Refund part or all of a paid order.",
        "risk": risk,
        "context": ["user_id"],
        "permissions": ["orders:refund"],
        "rules": ["is_allowed"],
        "parameters": closed(
            ["order_id", "amount_cents", "reason"],
            order_id={"type": "string", "pattern": "^[0-9]{6,20}$"},
            amount_cents={"type": "integer", "minimum": 1},
            reason={"type": "string", "maxLength": 120},
        ),
        "returns": closed(["refund_id"], refund_id={"type": "string"}),
    }


def is_allowed(args, ctx):
    if args.amount_cents > 1_000_000:
        raise Refusal("TOO_LARGE")


async def is_allowed_async(args, ctx):
    if args.amount_cents > 1_000_000:
        raise Refusal("TOO_LARGE")


def typed_tools(risk="read", **keys):
    """The tool with sync functions, and with async ones. As a peer's do, they return at once."""
    module = import_module(
        write_package(SCRATCH, {"refund.json": contract(risk=risk) | keys}), "refund"
    )
    result = module.Result(refund_id="R1")

    async def run_async(args, ctx):
        return result

    return (
        module.bind(run=lambda args, ctx: result, rules={"is_allowed": is_allowed}),
        module.bind(run=run_async, rules={"is_allowed": is_allowed_async}),
    )
