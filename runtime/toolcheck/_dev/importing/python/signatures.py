"""A function's parameters, result and docstring, in a form that pydantic can describe."""

import collections.abc
import functools
import inspect
import re
import sys
import typing
from collections.abc import Callable, Collection, Iterator
from inspect import Parameter
from typing import Annotated, Any, NamedTuple

import docstring_parser
import typing_extensions
from pydantic import Field, PydanticUserError, TypeAdapter

from ..batch import Unsupported
from .originals import innermost

# A type or default from one of these packages is a run's context, or a wrapper around a result.
_FRAMEWORKS = frozenset(
    {"pydantic_ai", "agents", "langchain", "langchain_core", "langgraph", "fastmcp", "fastapi"}
    | {"mcp", "mcp_types", "uncalled_for", "toolcheck"}
)
_HOSTS = "{} is left out, since the host gives it: pass it through ctx.deps"

# The list of arguments in a docstring of Google's, NumPy's and Sphinx's style.
_ARGUMENT_LIST = re.compile(
    r"^(Args|Arguments|Parameters|Params|Attributes): *\n(\s*\n|[ \t]+.*\n)+"
    r"|^(Parameters|Attributes) *\n-+ *\n((?!.+\n-{3}).*\n)+"
    r"|^:(param|type|arg) .*\n([ \t]+.*\n)*",
    re.MULTILINE,
)


class Docstring(NamedTuple):
    # All of the text but its list of arguments.
    description: str
    parameters: dict[str, str]


def read_docstring(text: str | None) -> Docstring:
    """A docstring in Google's, NumPy's or Sphinx's style, or in none."""
    whole = inspect.cleandoc(text or "")
    try:
        parsed = docstring_parser.parse(text or "")
    except docstring_parser.ParseError:
        return Docstring(whole, {})
    described = {
        p.arg_name.lstrip("*"): " ".join((p.description or "").split()) for p in parsed.params
    }
    rest = _ARGUMENT_LIST.sub("", whole + "\n") if described else whole
    return Docstring(rest.strip(), described)


def arguments_of(
    function: Callable[..., Any], shown: Collection[str] | None, notes: list[str]
) -> Any:
    """The core schema of the arguments that a model gives.

    `shown` names those that the function's framework asks a model for, if it has a framework.
    """
    parameters = []
    fixed = function.keywords if isinstance(function, functools.partial) else {}
    for parameter in inspect.signature(function).parameters.values():
        name = parameter.name
        try:
            stated = [] if name in fixed else _as_keywords(function, parameter, shown)
        except NameError as error:
            if shown is None or name in shown:
                raise Unsupported(
                    f"the type of {name} cannot be resolved ({error}): import it at run time, "
                    f"or, if the host gives {name}, fix it with functools.partial"
                ) from None
            stated = []
        if stated and all(_is_for_model(keyword, shown) for keyword in stated):
            parameters += stated
        else:
            notes.append(_HOSTS.format(name))
    for untyped in (parameter for parameter in parameters if parameter.annotation is Any):
        if untyped.kind is Parameter.VAR_KEYWORD:
            notes.append(f"**{untyped.name} has no type, so the keys that it took are now refused")
        else:
            notes.append(f"{untyped.name} has no type, so any value passes")
    return _adapter(parameters).core_schema


def fields_of(model: Any, shown: Collection[str] | None, notes: list[str]) -> Any:
    """The core schema of a model, without the fields that its framework fills in."""
    hidden = {
        name
        for name, field in getattr(model, "model_fields", {}).items()
        # LangChain shows a field by its name, and the others by its alias.
        if shown is not None and not {name, *_aliases(field.validation_alias)}.intersection(shown)
    }
    notes += [_HOSTS.format(name) for name in sorted(hidden)]

    def pruned(node: Any) -> Any:
        if node["type"] == "model-fields":
            return {**node, "fields": {k: v for k, v in node["fields"].items() if k not in hidden}}
        return {**node, "schema": pruned(node["schema"])} if "schema" in node else node

    return pruned(TypeAdapter(model).core_schema)


def _aliases(alias: Any) -> list[str]:
    return [name for name in getattr(alias, "choices", [alias]) if isinstance(name, str)]


def result_of(function: Callable[..., Any], is_pair: bool) -> TypeAdapter[Any] | None:
    """What describes a function's result, or None if it states none. Raises `Unsupported`."""
    try:
        stated = _resolved(function, inspect.signature(function).return_annotation)
    except NameError as error:
        raise Unsupported(f"its type cannot be resolved: {error}") from None
    if typing.get_origin(stated) in (collections.abc.Awaitable, collections.abc.Coroutine):
        stated = typing.get_args(stated)[-1]
    if is_pair:
        stated = next(iter(typing.get_args(stated)), Any)
    if stated in (Any, None, type(None)):
        return None
    if any(map(_is_frameworks, _parts(stated))):
        raise Unsupported(f"{inspect.formatannotation(stated)} is a framework's own wrapper")
    try:
        return TypeAdapter(stated)
    except PydanticUserError:
        raise Unsupported(f"{inspect.formatannotation(stated)} has no JSON form") from None


def _resolved(function: Callable[..., Any], annotation: Any) -> Any:
    """One annotation at a time, since a context's type is often imported only for a checker."""
    if annotation is Parameter.empty:
        return Any
    written = innermost(function)
    module = sys.modules.get(getattr(written, "__module__", ""))
    names = getattr(written, "__globals__", vars(module) if module else {})
    holder = type("Holder", (), {"__annotations__": {"value": annotation}})
    return typing.get_type_hints(holder, names, {}, include_extras=True)["value"]


def _as_keywords(
    function: Callable[..., Any], parameter: Parameter, shown: Collection[str] | None
) -> list[Parameter]:
    """One parameter, or one for each key of `**options: Unpack[Options]`."""
    annotation = _resolved(function, parameter.annotation)
    is_unpacked = typing.get_origin(annotation) in (typing.Unpack, typing_extensions.Unpack)
    if not (is_unpacked and parameter.kind is Parameter.VAR_KEYWORD):
        return [_as_keyword(parameter, _described(annotation), shown)]
    (keys,) = typing.get_args(annotation)
    required = TypeAdapter(keys).json_schema().get("required", ())
    return [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=Parameter.empty if name in required else None,
            annotation=_described(typing.get_args(hint)[0] if _is_key_mark(hint) else hint),
        )
        for name, hint in typing.get_type_hints(keys, include_extras=True).items()
    ]


def _is_key_mark(hint: Any) -> bool:
    return typing.get_origin(hint) in (typing.Required, typing.NotRequired)


def _described(annotation: Any) -> Any:
    """pydantic passes over the text in `Annotated[int, "How many"]`, and in `Doc("How many")`."""
    extras = (getattr(e, "documentation", e) for e in getattr(annotation, "__metadata__", ()))
    texts = [extra for extra in extras if isinstance(extra, str)]
    if not texts:
        return annotation
    # Ours comes first, so that a description in a `Field` of the application's own wins.
    kind, *metadata = typing.get_args(annotation)
    return Annotated[kind, Field(description=texts[0]), *metadata]


def _as_keyword(parameter: Parameter, annotation: Any, shown: Collection[str] | None) -> Parameter:
    """The frameworks take `*args` as a list, and one of them takes `**kwargs` as an object."""
    default = parameter.default
    if parameter.kind is Parameter.VAR_POSITIONAL:
        is_whole = typing.get_origin(annotation) is tuple
        annotation, default = annotation if is_whole else list[annotation], []
    elif parameter.kind is Parameter.VAR_KEYWORD:
        if parameter.name not in (shown or ()):
            return parameter.replace(annotation=annotation)
        is_whole = typing.get_origin(annotation) is dict
        annotation, default = annotation if is_whole else dict[str, annotation], {}
    return Parameter(parameter.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _is_for_model(parameter: Parameter, shown: Collection[str] | None) -> bool:
    if parameter.name in (shown or ()):
        return True
    if any(map(_is_frameworks, (*_parts(parameter.annotation), parameter.default))):
        return False
    if shown is None and parameter.name in ("self", "cls"):
        return False
    try:
        # A parameter may be known by an alias.
        names = _adapter([parameter]).json_schema()["properties"]
    except PydanticUserError:
        return False
    return shown is None or all(name in shown for name in names)


def _adapter(parameters: list[Parameter]) -> TypeAdapter[Any]:
    def stand_in() -> None: ...

    signature = inspect.Signature(parameters)
    stand_in.__signature__ = signature  # type: ignore[attr-defined]
    stand_in.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return TypeAdapter(typing.cast(Any, stand_in))


def _parts(annotation: Any) -> Iterator[Any]:
    yield typing.get_origin(annotation) or annotation
    for argument in typing.get_args(annotation):
        yield from _parts(argument)


def _is_frameworks(value: Any) -> bool:
    kind = value if inspect.isclass(value) else type(value)
    return kind.__module__.partition(".")[0] in _FRAMEWORKS
