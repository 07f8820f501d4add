"""Who is calling: values that the host vouches for, never the model."""

import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Generic

import jiter
from typing_extensions import TypeVar

from ..text.strings import nearest

DepsT = TypeVar("DepsT", default=Any)

_IDENTITY = ("user_id", "tenant_id", "trace_id")
_NOT_IN_AN_ID = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True, init=False, slots=True)
class Context:
    """The caller, as immutable JSON data. Further keywords are the host's own values."""

    user_id: str | None
    tenant_id: str | None
    permissions: frozenset[str]
    trace_id: str | None
    values: Mapping[str, Any] = field(repr=False, hash=False)
    _supplied: frozenset[str] = field(repr=False, compare=False)

    def __init__(
        self,
        /,
        *,
        user_id: str | None = None,
        tenant_id: str | None = None,
        permissions: Iterable[str] = (),
        trace_id: str | None = None,
        **values: Any,
    ) -> None:
        identity = {"user_id": user_id, "tenant_id": tenant_id, "trace_id": trace_id}
        for name, value in identity.items():
            if value is not None and (not isinstance(value, str) or _NOT_IN_AN_ID.search(value)):
                raise TypeError(f"{name} must be text or None")
        held = frozenset(permissions)
        if isinstance(permissions, str) or not all(isinstance(name, str) for name in held):
            raise TypeError('permissions must be a collection of names, such as {"orders:refund"}')
        own = MappingProxyType({name: _own_value(name, value) for name, value in values.items()})
        stated = {**own, **identity, "permissions": held or None}
        supplied = frozenset(name for name, value in stated.items() if not _is_blank(value))
        for name, given in identity.items():
            object.__setattr__(self, name, given)
        object.__setattr__(self, "permissions", held)
        object.__setattr__(self, "values", own)
        object.__setattr__(self, "_supplied", supplied)

    def to_dict(self) -> dict[str, Any]:
        """The keywords that make this context again."""
        identity = {name: getattr(self, name) for name in _IDENTITY}
        values = jiter.from_json(_json(self.values))
        return {**identity, "permissions": sorted(self.permissions), **values}

    def replace(self, /, **changes: Any) -> "Context":
        return Context(**{**self.to_dict(), **changes})

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Context, **self.to_dict()), ()


class CallContext(Generic[DepsT]):
    """What a rule, preview or handler receives beside the arguments."""

    __slots__ = ("caller", "deps", "idempotency_key", "state", "trace_id")

    def __init__(
        self,
        caller: Context,
        deps: DepsT,
        trace_id: str = "",
        idempotency_key: str | None = None,
    ) -> None:
        self.caller = caller
        self.deps = deps
        self.trace_id = trace_id
        #: For the handler of a call that changes something: stable, to pass downstream.
        self.idempotency_key = idempotency_key
        #: Fresh for each pass. A rule can leave a loaded record here for the next step.
        self.state: dict[str, Any] = {}

    @property
    def user_id(self) -> str | None:
        return self.caller.user_id

    @property
    def tenant_id(self) -> str | None:
        return self.caller.tenant_id

    @property
    def permissions(self) -> frozenset[str]:
        return self.caller.permissions

    @property
    def values(self) -> Mapping[str, Any]:
        return self.caller.values


class FactContext(CallContext[DepsT]):
    """That of a look-up for another call's check, which is not what the client asked for."""

    __slots__ = ()


def _own_value(name: str, value: Any) -> Any:
    try:
        return _frozen(jiter.from_json(_json({name: value}))[name])
    except (TypeError, ValueError, RecursionError):
        meant = nearest(name, (*_IDENTITY, "permissions"), cutoff=0.75)
        advice = f"did you mean {meant}?" if meant else "services belong in deps"
        raise TypeError(f"the context value {name} must be JSON data; {advice}") from None


def _restore(stated: dict[str, Any]) -> Context:
    """What the pickles of release 0.1 call."""
    return Context(**stated)


def _json(values: Mapping[str, Any]) -> bytes:
    def as_dict(value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise TypeError
        return dict(value)

    return jiter.to_json(values, allow_inf_nan=False, fallback=as_dict)


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return MappingProxyType({key: _frozen(member) for key, member in value.items()})
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
