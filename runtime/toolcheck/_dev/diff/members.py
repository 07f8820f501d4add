"""Changes that refuse no value: a dropped parameter, another default, a lost sensitive mark."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

from ..._audit.masking.vouching import Shown, shown_at
from ..._base.text.jsontext import JsonPath, kind_of
from ..._base.text.strings import as_json, nearest, shorten
from ..._contracts.schema.defaults import default_of
from ..._contracts.schema.explain import dotted
from ..._contracts.schema.places import Place
from ..._contracts.schema.schema import member_schemas
from ..._contracts.schema.walk import Node
from ..samples.joined import spelling
from ..samples.maker import Maker
from ..samples.negation import holding, reaching
from ..samples.scalars import stated
from . import rules
from .evidence import OBJECT
from .pairs import Pair, may_hold, pairs, sure_nodes
from .rules import Change
from .sent import says_something


class Members:
    """The members of two versions of one schema."""

    def __init__(self, key: str, old: Node, new: Node) -> None:
        self._key, self._old, self._new = key, Maker(old), Maker(new)
        self._pairs = list(pairs(self._old, self._new))

    def lost_marks(self) -> Iterator[Change]:
        lost: list[JsonPath] = []
        for path, old, new, is_masked in self._pairs:
            is_leaf = path and not new.describes_members
            if is_leaf and not old.sensitive and not _is_below(path, lost):
                yield from self._newly_shown(path)
            if old.sensitive and not is_masked and not _is_below(path, lost):
                lost.append(path)
                message = f"{dotted(path) or self._key} is no longer marked, so it may be logged"
                fix = 'Put "x-sensitive": true back.'
                yield Change(rules.SENSITIVE_LOST, self._key, message, fix, path)

    def _newly_shown(self, path: JsonPath) -> Iterator[Change]:
        was, now = shown_at(self._old.schema, path), shown_at(self._new.schema, path)
        # Nothing of a result is logged, but a secret in it stays out of the messages that are.
        if (
            now > was
            and now >= Shown.VOUCHED
            and (self._key == "parameters" or was is Shown.MASKED)
        ):
            message = f"logs would start to show {dotted(path)}"
            fix = "Undo the change, unless no value there can be sensitive."
            yield Change(rules.SENSITIVE_LOST, self._key, message, fix, path)

    def changed_defaults(self) -> Iterator[Change]:
        for path, old, new, _ in self._pairs:
            for key in (key for key in old.declared if key in new.declared):
                before, after = _defaults(old, key), _defaults(new, key)
                # A default matters only to a call that can leave the parameter out, then and now.
                if list(before) == list(after) or _is_required(old, key) or _is_required(new, key):
                    continue
                absent = reaching(path, {"type": "object", "properties": {key: False}})
                calls = self._old.find(
                    {"allOf": [self._old.schema.root, OBJECT, absent]}, self._suits_both
                )
                masked = old.at(key).sensitive or new.at(key).sensitive
                values = "" if masked else f" from {_listed(before)} to {_listed(after)}"
                message = f"the default of {dotted((*path, key))} changed{values}"
                fix = "Keep the default, or make sure that calls which leave it out still do right."
                witness = next(iter(calls), None)
                at = (*path, key)
                yield Change(rules.DEFAULT_CHANGED, self._key, message, fix, at, "default", witness)

    def _suits_both(self, call: Any) -> bool:
        return self._old.is_valid(call) and self._new.is_valid(call)

    def dropped(self) -> Iterator[Change]:
        gone: list[JsonPath] = []
        for pair in self._pairs:
            for key in () if _is_below(pair.path, gone) else pair.old.declared:
                was, now = _declaring(pair.old, key), _declaring(pair.new, key)
                if len(now) < len(was) and may_hold(pair.new, key):
                    for change in self._dropped(pair, key, was, is_gone=not now):
                        gone.append((*pair.path, key))
                        yield change

    def _dropped(
        self, pair: Pair, key: str, declarers: list[dict[str, Any]], is_gone: bool
    ) -> Iterator[Change]:
        """If `key` is not gone altogether, it may still be gone from one branch of a union."""
        old, new, path = self._old, self._new, pair.path
        keyed = ({k: n[k] for k in n if k != "properties"} for n in pair.new.nodes)
        if any(says_something(member) for n in keyed for member in member_schemas(n, key)):
            return  # it has become an entry of a map

        def is_ignored(call: Any) -> bool:
            if not (old.is_valid(call) and new.is_valid(call)):
                return False
            holder = reduce(lambda value, step: value[step], path, call)
            return not any(new.accepts(node, holder) for node in _declaring(pair.new, key))

        uses = (reaching(path, {"allOf": [node, holding(key, True)]}) for node in declarers)
        goals: list[Node] = [{"allOf": [old.schema.root, OBJECT, use]} for use in uses]
        checks = [is_ignored, old.is_valid] if is_gone else [is_ignored]
        found = (call for check in checks for goal in goals for call in old.find(goal, check))
        name, witness = dotted((*path, key)), next(found, None)
        if witness is not None:
            meant = nearest(key, (k for k in pair.new.declared if k not in pair.old.declared))
            fix = f"Keep {name}{f' beside {meant}' if meant else ''} until no caller sends it."
            message = f"{name} is gone from an open object, so it would be silently ignored"
            yield Change(rules.PARAMETER_DROPPED, self._key, message, fix, path, witness=witness)
        elif is_gone and any(n["properties"][key] is not False for n in declarers):
            message = f"{name} is gone from an open object, and no call that uses it was found"
            yield Change(rules.UNDECIDED, self._key, message, "Review this change.", path)


def _is_below(path: JsonPath, others: list[JsonPath]) -> bool:
    return any(path[: len(other)] == other for other in others)


def _declaring(place: Place, key: str) -> list[dict[str, Any]]:
    return [node for node in place.nodes if key in node.get("properties", ())]


def _is_required(place: Place, key: str) -> bool:
    return any(key in keys for keys in stated(sure_nodes(place), "required"))


def _defaults(place: Place, key: str) -> dict[str, Any]:
    """The defaults that any branch would apply, by their spelling."""
    members = place.declared[key]
    found = [default for member in members for default in default_of(place.schema, [member])]
    return dict(sorted({spelling(_whole(value)): value for value in found}.items()))


def _whole(value: Any) -> Any:
    return int(value) if kind_of(value) == "integer" else value


def _listed(defaults: dict[str, Any]) -> str:
    return shorten(" or ".join(map(as_json, defaults.values())), 100) or "none"
