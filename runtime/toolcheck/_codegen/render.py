"""The text of the generated package, and of handler stubs."""

import functools
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import jinja2

from .._contract.load import Folder
from .._contract.model import Contract
from .._text.strings import as_json, printable, unused
from .header import FORMAT_VERSION, header
from .models import Models, render_models, render_shared, shared_module
from .naming import identifier, module_names
from .projection import prose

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
    modules, shared = module_names(folder.contracts.values()), shared_module(folder)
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
    rules = {}
    for rule in contract.rules:
        rules[rule] = unused(identifier(rule, "rule"), taken, "_")
        taken.add(rules[rule])
    return template("stub.py").render(contract=contract, module_path=module_path, rules=rules)


def _tool_module(contract: Contract, models: Models) -> str:
    imports = models.imports | _FRONT
    if contract.rules:
        imports |= {("typing", "Generic"), ("typing", "TypedDict")}
    if any(name.startswith("shared.") for name in models.branches):
        imports |= {(".", "shared")}
    text = template("tool.py").render(
        contract=contract,
        imports=_imports(imports),
        models=models.source,
        branches=models.branches,
        # A rule's name need not be an identifier, and then the class syntax cannot state it.
        plain_rules=all(identifier(rule, "rule") == rule for rule in contract.rules),
    )
    source = contract._source.document.file if contract._source else contract.name
    return header(contract.digest, source) + text


def _imports(imports: Iterable[tuple[str, str]]) -> str:
    """Import lines in isort's order."""
    by_module: dict[str, list[str]] = {}
    for module, name in sorted(imports, key=lambda i: (i[0], i[1][0].islower(), i[1].lower())):
        by_module.setdefault(module, []).append("_shared as shared" if module == "." else name)
    sections: dict[int, list[str]] = {}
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
    return environment
