"""What generated modules of format 1 import. Applications have no need of it."""

import functools
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeAlias

from pydantic import BaseModel, ConfigDict
from typing_extensions import TypeAliasType

from ._contract.model import Contract, contract_from
from ._schema.schema import Schema
from ._schema.walk import Node
from ._text.jsontext import copy_json, follow
from ._values.tool import Tool

__all__ = ["Model", "contract", "tool"]

_Build: TypeAlias = Callable[[Any], Any]
_Branches: TypeAlias = Mapping[type[Any], tuple[str, ...]]

_SCALARS = (str, int, float, bool, type(None))


class Model(BaseModel):
    """The base of generated models. They carry types; the contract's schema is the only judge."""

    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        validate_by_name=True,
        serialize_by_alias=True,
        protected_namespaces=(),
    )

    __json_keys__: ClassVar[dict[str, str]]
    __is_plain__: ClassVar[bool]  # closed, and with each attribute spelt like its key

    @classmethod
    def __pydantic_on_complete__(cls) -> None:
        fields = cls.model_fields.items()
        cls.__json_keys__ = {name: f.alias for name, f in fields if f.alias is not None}
        cls.__is_plain__ = not cls.__json_keys__ and cls.model_config.get("extra") != "allow"

    def __toolcheck_data__(self) -> dict[str, Any]:
        """The members under their JSON keys, without those that are None only by default."""
        members, given = self.__dict__, self.__pydantic_fields_set__
        if len(members) != len(given) or not self.__is_plain__:
            members = {
                self.__json_keys__.get(name, name): value
                for name, value in members.items()
                if value is not None or name in given
            } | (self.__pydantic_extra__ or {})
        return members


def contract(stated: Mapping[str, Any]) -> Contract:
    return contract_from(stated)


def tool(
    contract: Contract,
    arguments: Any,
    branches: _Branches,
    *,
    run: Any,
    rules: Any = None,
    preview: Any = None,
) -> Tool[Any]:
    """`branches` gives, for each class in a union, the subschemas that its values satisfy."""
    binder = functools.partial(_binder, arguments, branches)
    return Tool(contract, run=run, rules=rules or {}, preview=preview, _binder=binder)


def _binder(arguments: Any, branches: _Branches, schema: Schema) -> tuple[_Build, bool]:
    """The function that builds typed arguments, and whether what it builds is immutable."""
    builders = _Builders(branches, schema)
    build = builders.of(arguments) or copy_json
    members = _members(arguments)
    is_immutable = (
        len(members) == 1
        and _is_model(members[0])
        and members[0].model_config.get("extra") == "forbid"
        and not any(builders.of(field.annotation) for field in members[0].model_fields.values())
    )
    return build, is_immutable


class _Builders:
    """Builds models from values that the schema has accepted.

    pydantic's own validation is left out, so that binding can neither refuse nor alter a value,
    and so that the schema picks the branch of a union.
    """

    def __init__(self, branches: _Branches, schema: Schema) -> None:
        self._branches, self._schema = branches, schema
        self._models: dict[type[Model], _Build] = {}

    def of(self, annotation: Any) -> _Build | None:
        """None where a value is a scalar, to be used as it is."""
        members = _members(annotation)
        if all(m in _SCALARS or typing.get_origin(m) is typing.Literal for m in members):
            return None
        by_type: dict[type, _Build] = {}
        for member in members:
            origin, inner = typing.get_origin(member), typing.get_args(member)
            if origin in (list, dict) and (build := self.of(inner[-1])):
                by_type[origin] = functools.partial(_each if origin is list else _each_value, build)
        models = [member for member in members if _is_model(member)]
        if len(models) == len(members) == 1:
            return self._model(models[0])
        if models:
            by_type[dict] = self._model(models[0]) if len(models) == 1 else self._choice(models)
        return lambda value: by_type.get(type(value), copy_json)(value)

    def _choice(self, models: list[type[Model]]) -> _Build:
        schema, builds = self._schema, dict[int, _Build]()
        branches: list[Node] = []
        for model in models:
            nodes = [follow(schema.root, pointer) for pointer in self._branches[model]]
            branches.append(nodes[0] if len(nodes) == 1 else {"allOf": [True, *nodes]})
            builds.setdefault(id(branches[-1]), self._model(model))
        return lambda value: builds[id(schema.branch_for(branches, value))](value)

    def _model(self, model: type[Model]) -> _Build:
        if model in self._models:
            return self._models[model]
        model.model_rebuild()
        absent = dict.fromkeys(model.model_fields)
        is_open = model.model_config.get("extra") == "allow"
        fields: dict[str, tuple[str, _Build | None]] = {}
        defaults: dict[str, tuple[Any, _Build | None]] = {}
        is_flat = False

        def build(value: dict[str, Any]) -> Model:
            extra: dict[str, Any] | None = {} if is_open else None
            if is_flat:
                members, given = absent | value, set(value)
            else:
                members, given = absent.copy(), set()
                for key, member in value.items():
                    name, inner = fields.get(key, (key, copy_json))
                    into = members if key in fields or extra is None else extra
                    into[name] = inner(member) if inner else member
                    if into is members or name not in absent:
                        given.add(name)
            for name in defaults.keys() - given if defaults else ():
                # The schema around this object held the default back, but None is not its type.
                default, inner = defaults[name]
                members[name] = inner(default) if inner else default
            instance = _new(model)
            _set_members(instance, members)
            _set_given(instance, given)
            _set_extra(instance, extra)
            _set_private(instance, None)
            return instance

        self._models[model] = build
        for name, field in model.model_fields.items():
            inner = self.of(field.annotation)
            fields[model.__json_keys__.get(name, name)] = name, inner
            if not field.is_required() and (default := field.default) is not None:
                defaults[name] = default, inner
        is_flat = model.__is_plain__ and not any(inner for _, inner in fields.values())
        return build


# The four parts of a model's state, as `model_construct` sets them. That method would mistake an
# extra key for the field of the same name, and takes four times as long.
_new = object.__new__
_set_members = BaseModel.__dict__["__dict__"].__set__
_set_given = BaseModel.__dict__["__pydantic_fields_set__"].__set__
_set_extra = BaseModel.__dict__["__pydantic_extra__"].__set__
_set_private = BaseModel.__dict__["__pydantic_private__"].__set__


def _members(annotation: Any) -> list[Any]:
    """The members of a union, through aliases."""
    if isinstance(annotation, TypeAliasType):
        return _members(annotation.__value__)
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        return [member for part in typing.get_args(annotation) for member in _members(part)]
    return [type(None) if annotation is None else annotation]


def _is_model(member: Any) -> bool:
    return isinstance(member, type) and issubclass(member, Model)


def _each(build: _Build, values: list[Any]) -> list[Any]:
    return [build(value) for value in values]


def _each_value(build: _Build, values: dict[str, Any]) -> dict[str, Any]:
    return {key: build(value) for key, value in values.items()}
