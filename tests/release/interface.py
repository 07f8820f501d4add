"""The public interface of whichever toolcheck is imported, as one fact on each line."""

import ast
import dataclasses
import importlib
import inspect
import json
import textwrap
import tomllib
import typing
from pathlib import Path

import click
import toolcheck
from click.testing import CliRunner
from fastapi.routing import iter_route_contexts
from toolcheck._cli import cli
from toolcheck.server import _audit_pages, create_app
from toolcheck.server._answers import STATUSES

PACKAGE = Path(toolcheck.__file__).parent
MODULES = ["chat", "generated_v1", "langchain", "mcp", "openai_agents", "pydantic_ai"]
MODULES += ["conversation", "notify", "server", "testing"]
SPECIAL_METHODS = {"__call__", "__enter__", "__exit__", "__aenter__", "__aexit__"}


def facts():
    return sorted({*names(), *commands("toolcheck", cli), *routes(), *identifiers()})


def names():
    for module in [toolcheck, *(importlib.import_module(f"toolcheck.{name}") for name in MODULES)]:
        for name in module.__all__:
            yield from described(f"{module.__name__}.{name}", getattr(module, name))
    # Users get values of these classes, though no module exports them.
    export = typing.get_type_hints(toolcheck.Toolbox.export)["return"]
    yield from attributes("Export", export)
    yield from attributes("Note", item_type(export, "notes"))
    yield from attributes("Decision", item_type(toolcheck.Pending, "decisions"))


def item_type(holder, field):
    return typing.get_args(typing.get_type_hints(holder)[field])[0]


def described(name, value):
    yield f"{name} exists"
    if inspect.isfunction(value):
        yield from parameters(name, value)
    elif inspect.isclass(value):
        yield from attributes(name, value)
        if inspect.isfunction(value.__init__) and name != "toolcheck.generated_v1.Model":
            yield from parameters(name, value.__init__)


def attributes(name, cls):
    if dataclasses.is_dataclass(cls):
        fields = (field.name for field in dataclasses.fields(cls) if is_public(field.name))
        yield from (f"{name}.{field} is a field" for field in fields)
    for base in cls.__mro__:
        if not base.__module__.startswith("toolcheck"):
            if issubclass(base, Exception):
                yield f"{name} is caught as {base.__name__}"
            continue
        for member in filter(is_public, {*vars(base), *assigned_to_self(base)}):
            yield from described(f"{name}.{member}", inspect.getattr_static(cls, member, None))


def assigned_to_self(cls):
    # A public class names its public module, so its source is found through its methods.
    methods = [m for m in vars(cls).values() if inspect.isfunction(m)]
    written = [m for m in methods if m.__code__.co_filename.startswith(str(PACKAGE))]
    source = "\n".join(textwrap.dedent(inspect.getsource(method)) for method in written)
    for node in ast.walk(ast.parse(source)):
        is_assigned = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if is_assigned and ast.unparse(node.value) == "self":
            yield node.attr


def is_public(name):
    return not name.startswith("_") or name in SPECIAL_METHODS


def parameters(name, function):
    yield f"{name} is {'async' if inspect.iscoroutinefunction(function) else 'sync'}"
    listed = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(listed):
        label, default = f"{name}({parameter.name})", parameter.default
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{name} takes {parameter.kind.description} arguments"
        elif is_public(parameter.name):
            place = "" if parameter.kind is parameter.KEYWORD_ONLY else f" at {position}"
            yield f"{label} is {parameter.kind.description}{place}"
            if default is parameter.empty:
                yield f"{name} requires {parameter.name}"
            elif dataclasses.is_dataclass(default) or type(default) is object:
                # A dataclass may gain fields, and a sentinel shows only its address.
                yield f"{label} defaults to an instance of {type(default).__name__}"
            else:
                yield f"{label} defaults to {default!r}"


def commands(name, command):
    yield f"{name} exists"
    context = click.Context(command)
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    for parameter in command.params:
        stated = parameter.to_info_dict()
        if parameter in arguments:
            labels = [f"argument {arguments.index(parameter)}"]
        else:
            labels = [*parameter.opts, *parameter.secondary_opts]
        for label in labels:
            yield f"{name} {label} {'is a flag' if stated.get('is_flag') else 'takes a value'}"
            if parameter.required:
                yield f"{name} requires {label}"
            if parameter.multiple or parameter.nargs == -1:
                yield f"{name} {label} may be repeated"
            if isinstance(parameter.default, str | int):
                yield f"{name} {label} defaults to {parameter.default!r}"
            yield from (f"{name} {label} accepts {c}" for c in stated["type"].get("choices", ()))
    if isinstance(command, click.Group):
        for word in command.list_commands(context):
            yield from commands(f"{name} {word}", command.get_command(context, word))


def routes():
    box = toolcheck.Toolbox([], store=None, audit=None)
    app = create_app(box, authenticate=lambda request: None)
    for route in iter_route_contexts(app.routes):
        yield from (f"{method} {route.path} exists" for method in route.methods)
    for path, operations in app.openapi()["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            for parameter in operation.get("parameters", ()):
                yield f"{route} takes {parameter['name']} in the {parameter['in']}"
                if parameter.get("required"):
                    yield f"{route} requires {parameter['name']}"


def identifiers():
    yield from (f"result code {code}" for code in _audit_pages.BUILT_IN_CODES)
    yield from (f"result code {code} has the status {n}" for code, n in STATUSES.items())
    listed = CliRunner().invoke(cli, ["lint", "--rules", "--format", "json"]).stdout
    yield from (f"lint rule {json.loads(line)['id']}" for line in listed.splitlines())
    diff = "_dev.diff" if (PACKAGE / "_dev").is_dir() else "_diff"  # it has moved since the release
    rules = importlib.import_module(f"toolcheck.{diff}.rules").RULES
    yield from (f"diff rule {rule.id}" for rule in rules)
    contract = json.loads((PACKAGE / "contract.schema.json").read_bytes())
    yield from (f"contract key {key}" for key in contract["properties"])
    project = tomllib.loads((PACKAGE.parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
    yield from (f"extra {name}" for name in project["optional-dependencies"])
    yield from (f"script {name}" for name in project["scripts"])


if __name__ == "__main__":
    print("\n".join(facts()))
