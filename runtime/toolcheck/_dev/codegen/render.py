"""The text of the generated package, and of handler stubs."""

import functools
import sys
from collections.abc import Collection, Iterator
from typing import Any

import jinja2

from ..._base.text.strings import as_json, printable, unused
from ..._contracts.contract import Contract
from ..._contracts.loading.load import Folder
from .docstrings import prose
from .features import features_used
from .header import FORMAT_VERSION, header
from .models import Models, render_models, render_shared, shared_module
from .naming import identifier, module_names

_WIDTH = 88
_FRONT = {
    *(("collections.abc", name) for name in ("Awaitable", "Callable")),
    ("typing", "TypeAlias"),
    ("typing_extensions", "TypeVar"),
    ("typing", "Any"),
    *(("toolcheck", name) for name in ("CallContext", "Ok", "Preview", "Tool", "generated_v1")),
}


def render_package(folder: Folder) -> Iterator[tuple[str, str]]:
    """Each file's name and text: first one for each tool, then the package's own."""
    modules = module_names(folder.contracts.values())
    shared = shared_module(folder)
    all_models = render_models(list(modules.values()), shared)
    for (module, contract), models in zip(modules.items(), all_models, strict=True):
        yield f"{module}.py", _tool_module(contract, models)
    if shared.definitions:
        models = render_shared(shared)
        text = template("shared.py").render(imports=_imports(models.imports), models=models.source)
        yield "_shared.py", header() + text
    yield "__init__.py", header() + template("package.py").render(version=FORMAT_VERSION)


def render_stub(contract: Contract, module_path: str) -> str:
    taken = {"run", "tool", "bind", "preview", "args", "ctx"}
    functions: dict[str, dict[str, str]] = {"rules": {}, "conditions": {}}
    for kind, names in (("rules", contract.rules), ("conditions", _conditions(contract))):
        for name in names:
            functions[kind][name] = unused(identifier(name, kind[:-1]), taken, "_")
            taken.add(functions[kind][name])
    return template("stub.py").render(contract=contract, module_path=module_path, **functions)


def _conditions(contract: Contract) -> list[str]:
    return list({**contract.confirm_when, **contract.review_when})


def _tool_module(contract: Contract, models: Models) -> str:
    imports, conditions = models.imports | _FRONT, _conditions(contract)
    if contract.rules or conditions:
        imports |= {("typing", "Generic"), ("typing", "TypedDict")}
    if any(name.startswith("shared.") for name in models.branches):
        imports |= {(".", "shared")}
    features = features_used(contract)
    text = template("tool.py").render(
        contract=contract,
        conditions=conditions,
        features=features,
        imports=_imports(imports),
        models=models.source,
        branches=models.branches,
    )
    source = contract._source.document.file if contract._source else contract.name
    return header(contract.digest, source, rich="rich_types" in features) + text


def _imports(imports: Collection[tuple[str, str]]) -> str:
    """Import lines in isort's order."""
    by_module: dict[str, list[str]] = {}
    whole = sorted(module for module, name in imports if not name)
    named = [(module, name) for module, name in imports if name]
    for module, name in sorted(named, key=lambda i: (i[0], i[1][0].islower(), i[1].lower())):
        by_module.setdefault(module, []).append("_shared as shared" if module == "." else name)
    sections = {1: [f"import {module} as _{module}" for module in whole]} if whole else {}
    for module, names in by_module.items():
        is_standard = module.partition(".")[0] in sys.stdlib_module_names
        section = 0 if module == "__future__" else 3 if module == "." else 1 if is_standard else 2
        sections.setdefault(section, []).append(f"from {module} import {', '.join(names)}")
    return "\n\n".join("\n".join(lines) for _, lines in sorted(sections.items()))


def _literal(value: Any, indent: int = 0, used: int = 0) -> str:
    """A JSON value as a Python literal, on one line if that fits."""
    if not isinstance(value, dict | list | tuple):
        return as_json(value) if isinstance(value, str) else repr(value)
    inner = indent + 4
    if isinstance(value, dict):
        keys = [f"{as_json(key)}: " for key in value]
        members = [
            k + _literal(v, inner, len(k)) for k, v in zip(keys, value.values(), strict=True)
        ]
    else:
        members = [_literal(member, inner) for member in value]
    start, end = "{}" if isinstance(value, dict) else "[]" if isinstance(value, list) else "()"
    line = start + ", ".join(members) + ("," if start == "(" and len(value) == 1 else "") + end
    if not members or ("\n" not in line and indent + used + len(line) < _WIDTH):
        return line
    return f"{start}\n" + "".join(f"{' ' * inner}{m},\n" for m in members) + " " * indent + end


def _docstring(text: str) -> str:
    escaped = prose(text).replace("\\", "\\\\").replace('"', '\\"')
    return f'"""{escaped}\n"""' if "\n" in escaped else f'"""{escaped}"""'


def template(name: str) -> jinja2.Template:
    return _environment().get_template(f"{name}.jinja")


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"literal": _literal, "docstring": _docstring, "printable": printable}
    # A function's name need not be an identifier, and then the class syntax cannot state it.
    environment.tests["identifiers"] = lambda names: all(identifier(n, "rule") == n for n in names)
    return environment
