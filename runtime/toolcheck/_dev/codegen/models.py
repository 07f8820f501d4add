"""The source of each module's pydantic models, from datamodel-code-generator."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from datamodel_code_generator import DataModelType, InputFileType, PythonVersion, generate

from ..._base.text.jsontext import pointer
from ..._contracts.contract import Contract
from ..._contracts.loading.faults import Origin
from ..._contracts.loading.link import Library, LinkError, link
from ..._contracts.loading.load import Folder
from ..._contracts.schema.schema import Schema
from . import rich
from .projection import SHARED, Module, Projector

# A batch shares the generator's start-up. Larger ones gain nothing, and hold up the progress bar.
_BATCH = 50


@dataclass(frozen=True)
class Models:
    """The models' source without its imports, and the imports as (module, name).

    An empty name stands for the module itself, under its name with an underscore in front.
    """

    source: str
    imports: frozenset[tuple[str, str]]
    branches: Mapping[str, tuple[str, ...]]


def shared_module(folder: Folder) -> Module:
    """Every definition of every shared file, used or not, so that no tool can move a name."""
    references = []
    for file, document in folder.shared.items():
        root = document.value
        # What a dynamic reference means depends on who refers to it, so it has no one class.
        if not isinstance(root, dict) or "Anchor'" in repr(root):
            continue
        paths = [(key, name) for key in ("$defs", "definitions") for name in root.get(key, ())]
        paths += [()] if "type" in root or "properties" in root else []  # type: ignore[list-item]
        references += [{"$ref": f"{quote(file)}#{quote(pointer(path))}"} for path in paths]
    module = Module(SHARED)
    linked = link(
        {"anyOf": _resolvable(references, folder.library)}, Origin("_", ()), folder.library
    )
    schema = Schema(linked.schema)
    projector = Projector(schema, linked.origins, module, module)
    for reference in linked.schema["anyOf"]:  # type: ignore[index]
        projector.shared_definition(reference["$ref"].rpartition("/")[2])
    return module


def _resolvable(references: list[dict[str, str]], library: Library) -> list[dict[str, str]]:
    """A broken definition is reported where a contract uses it; unused, it gets no class."""
    found = []
    for reference in references:
        try:
            link(reference, Origin("_", ()), library)
        except LinkError:
            continue
        found.append(reference)
    return found


def tool_module(name: str, contract: Contract, shared: Module) -> Module:
    module = Module(name)
    if contract.confirm_when or contract.review_when:
        # Only such a module binds these names. Any other may have a class called Condition.
        module.reserved |= {"Condition", "Conditions"}
    origins = contract._source.origins if contract._source else {}
    arguments = Projector(Schema(contract.parameters), origins, module, shared)
    arguments.root("Arguments")
    module.branches = arguments.branches
    if contract.returns is not None:
        Projector(Schema(contract.returns), origins, module, shared).root("Result")
    return module


def render_models(contracts: Sequence[Contract], shared: Module) -> Iterator[Models]:
    """The models of each contract in turn."""
    for start in range(0, len(contracts), _BATCH):
        batch = enumerate(contracts[start : start + _BATCH])
        yield from _render(
            [tool_module(f"tool{i}", contract, shared) for i, contract in batch], shared
        )


def render_shared(shared: Module) -> Models:
    return _render([shared], shared)[0]


def _render(modules: list[Module], shared: Module) -> list[Models]:
    every = {module.name: module for module in (shared, *modules)}.values()
    definitions = {f"{m.name}.{name}": d for m in every for name, d in m.definitions.items()}
    files = generate(
        {"$defs": definitions | rich.DEFINITIONS},
        input_file_type=InputFileType.JsonSchema,
        output_model_type=DataModelType.PydanticV2BaseModel,
        target_python_version=PythonVersion.PY_311,
        base_class="toolcheck.generated_v1.Model",
        aliases={field: name for module in every for field, name in module.attributes().items()},
        enum_field_as_literal="all",  # type: ignore[arg-type]
        use_annotated=True,
        field_constraints=True,
        strict_nullable=True,
        use_type_alias=True,
        use_field_description=True,
        use_schema_description=True,
        use_single_line_docstring=True,
        use_double_quotes=True,
        skip_root_model=True,
        strict_refs=True,
        allow_remote_refs=False,
        untrusted_input=True,
        disable_timestamp=True,
        formatters=["builtin"],  # type: ignore[list-item]
        builtin_format_line_length=88,
    )
    assert isinstance(files, Mapping)
    return [_split(files[f"{module.name}.py",], module) for module in modules]


def _split(source: str, module: Module) -> Models:
    imports, last_line = set(), 0
    for statement in ast.parse(source).body:
        if not isinstance(statement, ast.ImportFrom):
            break
        origin = "." * statement.level + (statement.module or "")
        imports |= {(origin, name.name) for name in statement.names}
        last_line = statement.end_lineno or statement.lineno
    if not any("properties" in definition for definition in module.definitions.values()):
        imports.discard(("toolcheck.generated_v1", "Model"))
    branches = {name.removeprefix(f"{module.name}."): at for name, at in module.branches.items()}
    body = "\n".join(source.split("\n")[last_line:]).strip()
    if (".", rich.MODULE) in imports:
        body, real_imports = rich.with_real_names(body, module.names())
        imports = imports - {(".", rich.MODULE)} | real_imports
    return Models(body, frozenset(imports), branches)
