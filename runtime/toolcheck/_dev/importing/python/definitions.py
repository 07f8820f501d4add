"""The `$defs` of imported schemas. A model that several tools use goes to one shared file."""

from collections import Counter
from typing import Any

from ...._base.text.strings import unused
from ...._contracts.schema.walk import descendants, rebuild
from ..batch import Imported


def _uses(schema: Any) -> set[str]:
    """The local definitions that a schema names, outside its own `$defs`."""
    nodes = descendants({k: v for k, v in schema.items() if k != "$defs"} if schema else False)
    references = (str(node.get("$ref", "")) for _, node in nodes)
    return {r.removeprefix("#/$defs/") for r in references if r.startswith("#/$defs/")}


def _reached(schema: dict[str, Any], definitions: dict[str, Any]) -> set[str]:
    found = list(_uses(schema))
    for name in found:
        found += _uses(definitions.get(name)) - {*found}
    return {*found}


def without_unused(schema: dict[str, Any]) -> dict[str, Any]:
    stated = schema.get("$defs", {})
    reached = _reached(schema, stated)
    rest = {key: value for key, value in schema.items() if key != "$defs"}
    kept = {name: node for name, node in stated.items() if name in reached}
    return {**rest, "$defs": kept} if kept else rest


def with_results_apart(tools: list[Imported]) -> list[Imported]:
    """A model has one schema as an argument, and another as a result: `Line` and `LineResult`."""
    taken, given = (
        {n: node for t in tools for n, node in t.contents.get(key, {}).get("$defs", {}).items()}
        for key in ("parameters", "returns")
    )
    differing = {name for name in taken.keys() & given if taken[name] != given[name]}
    renamed = {
        name: unused(f"{name}Result", {*taken, *given})
        for name in taken.keys() & given
        if differing & {name, *_reached(given[name], given)}
    }

    def moved(node: Any) -> Any:
        node = rebuild(node, lambda _, child: moved(child))
        if isinstance(node, dict) and "$defs" in node:
            node["$defs"] = {renamed.get(name, name): d for name, d in node["$defs"].items()}
        if isinstance(node, dict) and node.get("$ref", "").removeprefix("#/$defs/") in renamed:
            node["$ref"] = "#/$defs/" + renamed[node["$ref"].removeprefix("#/$defs/")]
        return node

    return [
        tool._replace(contents=tool.contents | {"returns": moved(tool.contents["returns"])})
        if "returns" in tool.contents
        else tool
        for tool in tools
    ]


def common_definitions(tools: list[Imported]) -> dict[str, Any]:
    """Each model that several schemas use, if its name means the same in all of them."""
    schemas = [tool.contents.get(key, {}) for tool in tools for key in ("parameters", "returns")]
    stated = [(name, node) for schema in schemas for name, node in schema.get("$defs", {}).items()]
    latest, uses = dict(stated), Counter(name for name, _ in stated)
    unclear = {name for name, node in stated if node != latest[name] or not isinstance(node, dict)}
    return {
        name: node
        for name, node in sorted(latest.items())
        if uses[name] > 1 and name not in unclear and unclear.isdisjoint(_reached(node, latest))
    }


def sharing(tool: Imported, common: dict[str, Any], shared_file: str) -> Imported:
    """A contract that refers to the shared file for its common definitions."""

    def moved(node: Any) -> Any:
        node = rebuild(node, lambda _, child: moved(child))
        if isinstance(node, dict) and node.get("$ref", "").removeprefix("#/$defs/") in common:
            node["$ref"] = shared_file + node["$ref"]
        return node

    contents, uses = dict(tool.contents), set[str]()
    for key in (key for key in ("parameters", "returns") if key in contents):
        if shared := common.keys() & contents[key].get("$defs", ()):
            own = {n: node for n, node in contents[key]["$defs"].items() if n not in shared}
            rest = {k: v for k, v in contents[key].items() if k != "$defs"}
            contents[key] = moved({**rest, "$defs": own} if own else rest)
            uses |= shared
    return Imported(contents, tool.notes, frozenset(uses))
