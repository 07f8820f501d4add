"""Small tools for tests, and generated packages to import."""

import importlib
import json
import sys
import uuid
import warnings

from toolcheck import Context, Tool, Toolbox, read_contract
from toolcheck._contracts.loading.load import load_files
from toolcheck._dev.codegen.render import render_package

CALLER = Context(user_id="u1", tenant_id="t1")


#: Parameters that take anything, and that logs show.
SHOWN = {"type": "object", "x-sensitive": False}


def closed(required=(), **properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


class Recorder:
    """A handler that keeps the arguments of each run."""

    def __init__(self, returns=None):
        self.runs, self.returns = [], returns

    def __call__(self, args, ctx):
        self.runs.append(args)
        return self.returns


def make_tool(parameters=None, *, run=None, rules=None, preview=None, name="tool", **keys):
    definition = {"name": name, "risk": "read", "parameters": parameters or {"type": "object"}}
    contract = read_contract({**definition, "rules": list(rules or ()), **keys})
    return Tool(contract, run=run or Recorder(), rules=rules or {}, preview=preview)


def make_box(*tools, **options):
    return Toolbox(tools, **{"store": None, "audit": None, **options})


def judged(parameters, arguments, **options):
    """The result of one call of a read tool, and what its handler got."""
    run = Recorder()
    result = make_box(make_tool(parameters, run=run), **options).call("tool", arguments, CALLER)
    return result, run.runs


def folder_of(files):
    """A schemas folder from {path: JSON value}."""
    return load_files({name: json.dumps(v).encode() for name, v in files.items()}, "schemas")


def write_package(parent, files):
    """Generate a package under a fresh name in `parent`, and return its path."""
    package = parent / f"generated_{uuid.uuid4().hex[:8]}"
    package.mkdir(parents=True)
    for name, text in render_package(folder_of(files)):
        (package / name).write_bytes(text.encode())
    return package


def import_module(package, name):
    """Import one generated module, with warnings as errors."""
    sys.path.insert(0, str(package.parent))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            return importlib.import_module(f"{package.name}.{name}")
    finally:
        sys.path.remove(str(package.parent))


def as_sent(args):
    """Typed arguments as JSON again, by pydantic's own serialiser."""
    return args.model_dump(mode="json", exclude_unset=True, warnings="error")


def holds(whole, part):
    """Whether `whole` has every value of `part`, unaltered. It may have defaults besides."""
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(
            k in whole and holds(whole[k], part[k]) for k in part
        )
    if isinstance(part, list):
        return isinstance(whole, list) and len(whole) == len(part) and all(map(holds, whole, part))
    is_whole_float = type(part) is float and type(whole) is int
    return whole == part and (type(whole) is type(part) or is_whole_float)
