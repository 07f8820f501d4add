"""Rules on contracts that contradict themselves."""

from collections.abc import Sequence
from typing import Any

from jsonschema_rs import canonical

from ..._base.text.jsontext import follow
from ..._base.text.messages import BUILT_IN_CODES
from ..._base.text.strings import as_json, nearest, shorten
from ..._contracts.schema import patterns
from ..._contracts.schema.describe import list_values
from ..._contracts.schema.explain import Explainer
from ..._contracts.schema.schema import Schema
from ..._contracts.schema.walk import Node, rebuild
from .subject import Conventions, Problem, Problems, Subject, about
from .values import Part, Spot, Value, is_never

# An example with one of these codes got past the schema.
_PAST_THE_SCHEMA = ("OK", "NEED_CONFIRM", "NEED_REVIEW")


def required_with_default(tool: Subject, _: Conventions) -> Problems:
    for _name, value in tool.parameters:
        # A shared definition's default serves the places where it is optional.
        own = [node for node in value.nodes if isinstance(node, dict) and "default" in node]
        if value.required and own:
            fix = 'take it out of "required", or remove the default'
            at = Spot(own[0], ("default",))
            yield about(value, "is required, so its default is never used", fix, at)


def invalid_default(tool: Subject, _: Conventions) -> Problems:
    fix = "correct the default or remove it: as it stands, it is never applied"
    for value in tool.values:
        for part in [part for part in value.parts if "default" in part][:1]:
            if why := _refusal(value.schema, value.nodes, part["default"]):
                message = f"has a default that its schema refuses: {why}"
                yield about(value, message, fix, Spot(part, ("default",)))
    for schema, part in tool.parts:
        if "default" in part and (why := _refusal(schema, [part], part["default"])):
            yield Problem(Spot(part, ("default",)), f"the default breaks its schema: {why}", fix)


def invalid_example(tool: Subject, _: Conventions) -> Problems:
    for schema, part in tool.parts:
        listed = part.get("examples")
        shown: list[tuple[tuple[str | int, ...], Any]]
        shown = [(("example",), part["example"])] if "example" in part else []
        if isinstance(listed, list):
            shown += [(("examples", index), example) for index, example in enumerate(listed)]
        for steps, example in shown:
            if why := _refusal(schema, [part], example):
                message = f"the example breaks its schema: {why}"
                yield Problem(Spot(part, steps), message, "correct it: a model will copy it")
    schema = Schema(tool.contract.model_parameters)
    for index, call in enumerate(tool.contract.examples):
        passes = call.code in _PAST_THE_SCHEMA and isinstance(call.arguments, dict)
        if passes and (why := _refusal(schema, [schema.root], call.arguments)):
            message = f"the example expects {call.code}, but the schema refuses it: {why}"
            fix = "correct its arguments, or expect INVALID_ARGUMENT"
            yield Problem(tool.key("examples", index), message, fix)
        codes = [*tool.contract.errors, *(c.code for c in tool.contract.checks), *BUILT_IN_CODES]
        # A rule may use a code that is not declared, so only a near miss is a finding.
        if call.code not in codes and (meant := nearest(call.code, codes, cutoff=0.9)):
            message = f"the example expects {call.code}, which the contract does not declare"
            yield Problem(tool.key("examples", index), message, f"did you mean {meant}?")


def invalid_enum_member(tool: Subject, _: Conventions) -> Problems:
    for schema, part in tool.parts:
        members = part.get("enum", ())
        refused = [i for i, member in enumerate(members) if not _accepts(schema, part, member)]
        if refused:
            listed = shorten(list_values([members[index] for index in refused]), 100)
            why = _refusal(schema, [part], members[refused[0]], without="enum")
            message = f"the enum lists what its own schema refuses ({listed}): {why}"
            fix = "remove those members, or correct the keyword that refuses them"
            yield Problem(Spot(part, ("enum", refused[0])), message, fix)


def unsatisfiable(tool: Subject, _: Conventions) -> Problems:
    for schema in tool.schemas.values():
        empty = _empty_subschemas(schema.root)
        for part, causes in empty.values():
            # The innermost is reported: those around it only inherit its fault.
            blamed = [{k: follow(schema.root, c.pointer)[k] for k in c.keywords} for c in causes]
            blamed += [follow(schema.root, c.pointer) for c in causes if not c.keywords]
            if any(below is not part and id(below) in empty for below in schema.reachable(blamed)):
                continue
            if "$ref" not in part or schema.target(part) is not False:
                keywords = dict.fromkeys(k for cause in causes for k in cause.keywords)
                fix = f"reconcile {', '.join(keywords) or 'its parts'}"
                yield Problem(Spot(part), "no value can satisfy this schema", fix)


def undeclared_property(tool: Subject, _: Conventions) -> Problems:
    for value in tool.values:
        for part in value.possible if value.declared else ():
            for index, name in enumerate(part.get("required", ())):
                yield from _undeclared(value, name, Spot(part, ("required", index)), "required")
    for key in ("confirm_if", "review_if"):
        if key in tool.schemas:
            condition = getattr(tool.contract, key)
            for part in Value(tool.schemas[key], (condition,), Spot(condition)).possible:
                for name in part.get("properties", ()):
                    yield from _undeclared(
                        tool.values[0], name, Spot(part, ("properties", name)), key
                    )
                for index, name in enumerate(part.get("required", ())):
                    yield from _undeclared(
                        tool.values[0], name, Spot(part, ("required", index)), key
                    )


def _undeclared(holder: Value, name: str, at: Spot, naming: str) -> Problems:
    is_map = holder.stated("patternProperties") or any(
        isinstance(rest, dict) for rest in holder.stated("additionalProperties")
    )
    if name not in holder.declared and not is_map:
        meant = nearest(name, holder.declared)
        message = f"{naming} names {as_json(shorten(name, 80))}, which is not a declared property"
        yield Problem(at, message, f"write {meant}" if meant else 'declare it in "properties"')


def _accepts(schema: Schema, node: Node, value: Any) -> bool:
    try:
        return schema.accepts(node, value)
    except patterns.TooCostly:
        # A call with this value would be refused too.
        return False


def _refusal(schema: Schema, nodes: Sequence[Node], value: Any, without: str = "") -> str | None:
    """Why `nodes` refuse a value, in words that do not repeat it; None if they do not."""
    for node in nodes:
        if isinstance(node, dict) and not _accepts(schema, node, value):
            alone = {k: v for k, v in node.items() if k not in (without, "x-message")}
            explainer = Explainer(Schema({**alone, "$defs": schema.definitions}), "en")
            try:
                first = explainer.violations(value)[0]
            except patterns.TooCostly:
                return "a pattern takes too long to check it"
            return shorten(f"{first.path} {first.message}".strip(), 200)
    return None


def _empty_subschemas(root: Node) -> dict[int, tuple[Part, list[canonical.Cause]]]:
    """The subschemas proved to accept nothing by mistake, by id(), each with its causes."""
    try:
        try:
            reasons = canonical.find_unsatisfiable(root, validate_formats=True, offline=True)
        except canonical.InvalidPattern:
            reasons = canonical.find_unsatisfiable(
                _respelt(root), validate_formats=True, offline=True
            )
    except ValueError:
        # Beyond the prover, and only what is proved is reported.
        return {}
    empty = {}
    for at, reason in reasons.items():
        if isinstance(reason, canonical.UnsatisfiableReason.Conflict):
            causes = reason.causes
        elif isinstance(reason, canonical.UnsatisfiableReason.Empty):
            causes = [reason.cause]
        else:
            continue
        if not is_never(part := follow(root, at)):
            empty[id(part)] = part, causes
    return empty


def _respelt(node: Node) -> Any:
    copy = rebuild(node, lambda _, child: _respelt(child))
    if isinstance(copy, dict) and "pattern" in copy:
        copy["pattern"] = patterns.respell(copy["pattern"])
    return copy
