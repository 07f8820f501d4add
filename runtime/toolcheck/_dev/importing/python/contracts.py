"""Making a contract of each tool that was found."""

import inspect
from collections.abc import Mapping
from typing import Any

from pydantic import PydanticUserError

from ...._contracts.loading.faults import ContractError
from ..batch import Batch, Imported, SourceError, Unsupported
from ..keywords import is_secret
from ..selection import Selection
from ..tool_lists import import_definition
from .definitions import common_definitions, sharing, with_results_apart, without_unused
from .differences import CONVERSIONS, differences
from .frameworks import originals_in
from .originals import Original, innermost, may_pause, own_refusals, unreadable
from .schemas import schema_of
from .signatures import arguments_of, fields_of, read_docstring, result_of


def import_python(objects: Mapping[str, Any], shared_file: str, selection: Selection) -> Batch:
    """The chosen tools in `objects`, which are given by their `module:name`."""
    batch = Batch(shared_file=shared_file)
    originals = list(originals_in(list(objects.values()), batch))
    if not originals:
        raise SourceError("; ".join(batch.problems) or f"there is no tool in {', '.join(objects)}")
    selection.check([o.name for o in originals], {tag for o in originals for tag in o.tags})
    tools, chosen = [], []
    # All are converted, so that the same models are shared whichever tools are chosen.
    for original in originals:
        is_chosen = selection.takes([original.name], original.tags)
        try:
            tool = _contract(original)
        except Unsupported as reason:
            batch.problems += [f"{original.name}: {reason}"] * is_chosen
            continue
        except Exception as error:  # noqa: BLE001 - describing a type runs the application's code
            batch.problems += [unreadable(original.name, error)] * is_chosen
            continue
        # Several agents may hold one tool.
        if tool not in tools:
            tools.append(tool)
            chosen += [original] * is_chosen
    tools = with_results_apart(tools)
    batch.definitions = common_definitions(tools)
    names = {original.name for original in chosen}
    batch.tools = [sharing(t, batch.definitions, shared_file) for t in tools if t.name in names]
    if unknown := ", ".join(original.name for original in chosen if original.risk is None):
        batch.notes.append(f"the risk is high, since nothing tells who must agree to: {unknown}")
    if any(original.model or original.function for original in originals):
        batch.notes.append(CONVERSIONS)
    return batch


def _contract(original: Original) -> Imported:
    if original.name == "<lambda>":
        raise Unsupported("a lambda has no name: write it with def")
    if original.function and may_pause(original.function) and original.risk != "high":
        original = original.needing_approval(original.function)
    notes = list(original.notes)
    notes += [
        f"{name} now counts as a crash: raise Refusal instead, or map it in Toolbox(exceptions=...)"
        for name in own_refusals(original.function)
    ]
    stated = inspect.getdoc(innermost(original.function)) if original.function else None
    docstring = read_docstring(original.description or stated)
    described = read_docstring(stated).parameters | docstring.parameters
    if original.model or original.function:
        parameters = _parameters(original, described, notes)
    else:
        parameters = _published_parameters(original, notes)
    own = parameters.pop("description", "")
    contents = {
        "name": original.name,
        "description": _description(original, docstring.description, own),
        "risk": original.risk or "high",
        "timeout_seconds": original.timeout,
        "parameters": parameters,
        "returns": _returns(original, notes),
    }
    contents = {key: value for key, value in contents.items() if value}
    return Imported(contents, tuple(dict.fromkeys(notes)))


def _description(original: Original, summary: str, own: str) -> str:
    """What a framework shows is kept, except a list of arguments that now stands at each one."""
    text = inspect.cleandoc(original.description)
    # pydantic-ai wraps a description in tags when the docstring also describes the result.
    if text.startswith("<summary>"):
        return text.removeprefix("<summary>").partition("</summary>")[0]
    return summary or own


def _parameters(original: Original, described: dict[str, str], notes: list[str]) -> dict[str, Any]:
    shown = None if original.published is None else _properties(original.published)
    try:
        if original.function and not original.model:
            core = arguments_of(original.function, shown, notes)
        else:
            core = fields_of(original.model, shown, notes)
        schema = schema_of(core, "validation", notes)
    except (PydanticUserError, TypeError, ValueError) as error:
        if original.published is not None:
            return _published_parameters(original, notes)
        cause = str(error).partition("\n")[0]
        raise Unsupported(f"pydantic cannot describe its arguments: {cause}") from None
    if schema.get("type") != "object":
        raise Unsupported("its arguments are not an object")
    notes += differences(core, root=original.model)
    properties = schema.get("properties", {})
    for name, node in properties.items():
        text = (shown or {}).get(name, {}).get("description") or described.get(name)
        properties[name] = _finished(name, node, text, notes)
    return without_unused(schema)


def _properties(schema: dict[str, Any]) -> dict[str, Any]:
    if "properties" not in schema and "$ref" in schema:
        schema = schema.get("$defs", {}).get(schema["$ref"].rpartition("/")[2], {})
    stated = schema.get("properties", {})
    return {name: node if isinstance(node, dict) else {} for name, node in stated.items()}


def _finished(name: str, node: Any, description: str | None, notes: list[str]) -> Any:
    if not isinstance(node, dict):
        return node
    if is_secret(name) and isinstance(node.get("default"), str) and node["default"]:
        # Such a default is often read from the environment, and must not be committed.
        node = {key: value for key, value in node.items() if key != "default"}
        notes.append(f"{name}: its default may be a secret, so it is left out")
    return {**node, "description": node.get("description") or description} if description else node


def _published_parameters(original: Original, notes: list[str]) -> dict[str, Any]:
    definition = {"name": original.name, "parameters": original.published}
    try:
        tool = import_definition(definition)
    except ContractError as error:
        raise Unsupported("; ".join(f"{f.path}: {f.cause}" for f in error.faults)) from None
    notes += [
        *tool.notes,
        "only its schema could be read, which is now enforced; any other check must become a rule",
    ]
    return dict(tool.contents["parameters"])


def _returns(original: Original, notes: list[str]) -> dict[str, Any] | None:
    try:
        adapter = original.function and result_of(original.function, original.returns_pair)
        if adapter:
            return schema_of(adapter.core_schema, "serialization", notes)
    except (Unsupported, PydanticUserError) as reason:
        cause = str(reason).partition("\n")[0]
        notes.append(f"there is no returns: {cause}")
        return None
    return original.published_result
