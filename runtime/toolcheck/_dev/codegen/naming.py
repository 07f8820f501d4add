"""Python names for things that a contract names in its own way."""

import keyword
import unicodedata
from collections.abc import Collection, Iterable

from ..._base.text.strings import unused, words
from ..._contracts.contract import Contract
from ..._contracts.loading.faults import ContractError, Fault

# Names that a generated module binds, or that its annotations use.
MODULE_NAMES = frozenset(
    {"Arguments", "Result", "Handler", "Rule", "Rules", "Previewer", "CONTRACT", "BRANCHES"}
    | {"Annotated", "Any", "Awaitable", "Callable", "Generic", "Literal", "TypeAlias", "TypedDict"}
    | {"TypeAliasType", "TypeVar", "ConfigDict", "Field", "Model", "DepsT", "Optional", "Union"}
    | {"CallContext", "Ok", "Preview", "Tool", "BaseModel", "RootModel", "None", "True", "False"}
    | {"str", "int", "float", "bool", "list", "dict", "cast", "shared", "self", "stdlib_"}
)
# What a pydantic model has of its own, apart from names that start with `_` or `model_`.
_MODEL_ATTRIBUTES = frozenset(
    {"construct", "copy", "from_orm", "json", "parse_file", "parse_obj", "parse_raw", "schema"}
    | {"schema_json", "update_forward_refs", "validate", "register", "mro", "Config"}
)
_MODEL_METHODS = (
    *("model_computed_fields", "model_config", "model_construct", "model_copy", "model_dump"),
    *("model_extra", "model_fields", "model_json_schema", "model_parametrized_name"),
    *("model_post_init", "model_rebuild", "model_validate"),
)


def identifier(name: str, fallback: str) -> str:
    """`name` in snake case, as an identifier that does not start with an underscore."""
    snake = _legal("_".join(words(unicodedata.normalize("NFKC", name))))
    if not snake.isidentifier():
        snake = f"{fallback}_{snake}".rstrip("_")
    return snake + "_" if keyword.iskeyword(snake) else snake


def module_names(contracts: Iterable[Contract]) -> dict[str, Contract]:
    found: dict[str, Contract] = {}
    faults = []
    for contract in contracts:
        module = identifier(contract.name, "tool")
        first = found.setdefault(module, contract)
        if first is not contract:
            cause = f"{first.name} and {contract.name} would both be the module {module}"
            source = contract._source
            faults.append(source.document.fault(("name",), cause) if source else Fault("", cause))
    if faults:
        raise ContractError(faults)
    return found


def class_name(*hints: str) -> str:
    parts = [word for hint in hints for word in words(hint) if word.isascii()]
    name = "".join(word.capitalize() for word in parts)[:80]
    return name if name[:1].isalpha() else f"Item{name}"


def field_names(keys: Collection[str], classes: Collection[str]) -> dict[str, str]:
    """An attribute for each key. A key keeps its spelling wherever Python and pydantic allow."""
    names, taken = {}, set(keys)
    for key in keys:
        name = _legal(unicodedata.normalize("NFKC", key)).strip("_")
        if key.isidentifier() and name == key.rstrip("_") and not _is_taken(key, classes):
            names[key] = key
            continue
        if not name.isidentifier() or name.startswith(_MODEL_METHODS):
            name = f"field_{name}".rstrip("_")
        name += "_" if _is_taken(name, classes) or name in taken else ""
        names[key] = unused(name, taken)
        taken.add(names[key])
    return names


def _is_taken(name: str, classes: Collection[str]) -> bool:
    reserved = name in MODULE_NAMES or name in _MODEL_ATTRIBUTES or name in classes
    return reserved or keyword.iskeyword(name) or name.startswith(_MODEL_METHODS)


def _legal(text: str) -> str:
    # The same on every Python: letters and digits that Unicode 3.2 already had.
    known = unicodedata.ucd_3_2_0.category
    return "".join(c if known(c)[0] in "LN" and f"a{c}".isidentifier() else "_" for c in text)
