"""A refund whose contract states its rules in expressions, and the read that they rest on."""

import json

from toolcheck._contracts.loading.load import load_files

_TEXT = {"type": "string"}
_MONEY = {"type": ["number", "string"], "format": "decimal"}

ORDER = {
    "customer_id": "ann",
    "name": "Ann",
    "paid": 50.3,
    "refunded": 10.2,
    "paid_at": "2026-01-01T00:00:00Z",
}
GET_ORDER = {
    "name": "get_order",
    "risk": "read",
    "parameters": {"type": "object", "properties": {"order_id": _TEXT}, "required": ["order_id"]},
    "returns": {
        "type": "object",
        "properties": {
            "customer_id": _TEXT,
            "name": _TEXT,
            "paid": _MONEY,
            "refunded": _MONEY,
            "paid_at": _TEXT | {"format": "date-time"},
            "related": {"type": "array", "items": _TEXT},
        },
        "required": list(ORDER),
    },
}
REFUND = {
    "name": "refund_order",
    "risk": "write",
    "fill": {"customer_id": "caller.user_id"},
    "facts": {"order": {"tool": "get_order", "arguments": {"order_id": "args.order_id"}}},
    "checks": [
        {
            "name": "own_order",
            "require": "facts.order.customer_id == caller.user_id",
            "code": "ORDER_NOT_FOUND",
            "message": "No order {args.order_id}.",
        },
        {
            "name": "left",
            "require": "args.amount <= facts.order.paid - facts.order.refunded",
            "message": "At most {facts.order.paid - facts.order.refunded} is left.",
        },
        {
            "name": "recent",
            "require": "now - timestamp(facts.order.paid_at) < duration('720h')",
            "otherwise": "review",
            "message": "The order is over 30 days old.",
        },
    ],
    "summary": "Refund {args.amount} of order {args.order_id} to {facts.order.name}",
    "parameters": {
        "type": "object",
        "properties": {"order_id": _TEXT, "amount": _MONEY, "customer_id": _TEXT, "note": _TEXT},
        "required": ["order_id", "amount", "customer_id"],
        "additionalProperties": False,
    },
}


def check(require, name="c", **keys):
    return {"name": name, "require": require, **keys}


def contracts_of(*definitions):
    """The contracts of a folder that holds these definitions."""
    files = {f"{d['name']}.json": json.dumps(d, indent=2).encode() for d in definitions}
    return load_files(files, "schemas").contracts
