"""A server's definition of a tool, read as a contract."""

import contextlib
from typing import Any

from ..._contracts.contract import Contract
from ..._contracts.loading.faults import ContractError
from ..._contracts.loading.load import read_contract
from ..._contracts.schema.walk import rebuild
from ..._dev.importing.keywords import without_faults
from ..._dev.importing.tool_lists import import_definition
from .mcp.channel import Message


def is_read(tool: Message) -> bool:
    match tool:
        case {"annotations": {"readOnlyHint": True}}:
            return True
    return False


def needs_tasks(tool: Message) -> bool:
    """Whether the tool can only be run as an MCP task, which we do not do."""
    match tool:
        case {"execution": {"taskSupport": "required"}}:
            return True
    return False


def as_published(tool: Message, name: str, notes: list[str] | None = None) -> Contract:
    """What the server promises, with its output schema as `returns`. Raises `ContractError`.

    Only these few keys are read, so that a server cannot state a guard of ours. A keyword that
    would not load is left out, with a line in `notes`.
    """
    description = tool.get("description")
    stated: dict[str, Any] = {
        "name": name,
        "description": description if isinstance(description, str) else "",
        "risk": "read" if is_read(tool) else "high",
        "parameters": _loadable(tool.get("inputSchema") or {}, [] if notes is None else notes),
    }
    if isinstance(tool.get("outputSchema"), dict):
        with contextlib.suppress(ContractError):
            return read_contract({**stated, "returns": _loadable(tool["outputSchema"], [])})
    return read_contract(stated)


def _loadable(schema: Any, notes: list[str]) -> Any:
    def mended(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        node, left_out = without_faults(rebuild(node, lambda _, child: mended(child)))
        notes.extend(left_out)
        return node

    def imported(node: Any) -> Any:
        return import_definition({"name": "tool", "inputSchema": node}).contents["parameters"]

    schema = _without_extensions(schema)
    try:
        return imported(schema)
    except ContractError:
        return imported(mended(schema))


def _without_extensions(node: Any) -> Any:
    """Among the `x-` keywords are ours, with which a server could switch off masking or lint."""
    node = rebuild(node, lambda _, child: _without_extensions(child))
    if not isinstance(node, dict):
        return node
    return {key: value for key, value in node.items() if not key.lower().startswith("x-")}
