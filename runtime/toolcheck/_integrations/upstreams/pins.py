"""`schemas/NAME/_upstream.json`: a server's tool list as it was last pulled."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..._base.text.strings import printable
from ..._contracts.contract import Contract
from ..._contracts.loading.faults import ContractError
from ..._contracts.loading.load import Folder
from .mcp.channel import Message

_VERSION = 1
_COMMENT = "Written by `toolcheck pull`. Guards go in the contracts beside this file."
# Icons and `_meta` change freely, and no call depends on them.
_PINNED = (
    *("name", "title", "description", "inputSchema", "outputSchema", "annotations", "execution"),
)


@dataclass(frozen=True)
class Pin:
    """All fields use the server's own names."""

    tools: Mapping[str, Message]
    #: These have had a contract. Where it is gone, the team has chosen not to offer the tool.
    written: frozenset[str]
    #: The server once called these read-only. A contract must not go on saying so unnoticed.
    no_longer_read: frozenset[str]
    #: The definitions that the tools of an HTTP API share.
    components: Mapping[str, Any] = field(default_factory=dict)
    #: Its excluded operations that a tool's path value could reach, such as `DELETE /orders/all`.
    excluded_routes: tuple[str, ...] = ()


def pin_file(server: str) -> str:
    return f"{server}/_upstream.json"


def pinned_form(tool: Message) -> Message:
    return {key: tool[key] for key in _PINNED if tool.get(key) is not None}


def pin_text(pin: Pin) -> str:
    tools = [pin.tools[name] for name in sorted(pin.tools)]
    head = {"$comment": _COMMENT, "version": _VERSION, "written": sorted(pin.written)}
    were_read = {"no_longer_read": sorted(pin.no_longer_read)} if pin.no_longer_read else {}
    shared = {"components": pin.components} if pin.components else {}
    routes = {"excluded_routes": pin.excluded_routes} if pin.excluded_routes else {}
    return reviewable({**head, **were_read, **routes, "tools": tools, **shared})


def reviewable(value: object) -> str:
    """A JSON file in which a reviewer sees every character."""
    lines = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False).split("\n")
    return "".join(printable(line) + "\n" for line in lines)


def read_pin(folder: Folder, server: str) -> Pin | None:
    """None before the first pull. Raises `ContractError` for a damaged file."""
    if (document := folder.shared.get(pin_file(server))) is None:
        return None
    match document.value:
        case {"version": 1, "written": list(written), "tools": list(tools)} as stated:
            were_read, shared = stated.get("no_longer_read", []), stated.get("components", {})
            routes = stated.get("excluded_routes", [])
            if type(were_read) is type(routes) is list and isinstance(shared, dict):
                names = (*written, *were_read, *routes, *map(_name_of, tools))
                if all(isinstance(name, str) for name in names):
                    by_name = {tool["name"]: tool for tool in tools}
                    return Pin(
                        by_name, frozenset(written), frozenset(were_read), shared, (*routes,)
                    )
    cause = "is not a pin that this toolcheck wrote: restore it, or delete it and pull again"
    raise ContractError([document.fault((), cause)])


def contracts_of(folder: Folder, servers: Iterable[str]) -> dict[str, Contract]:
    """The contracts that lie in these servers' folders."""
    homes = tuple(f"{server}/" for server in servers)
    return {
        name: contract
        for name, contract in folder.contracts.items()
        if contract._source and contract._source.document.file.startswith(homes)
    }


def _name_of(tool: object) -> object:
    return tool.get("name") if isinstance(tool, dict) else None
