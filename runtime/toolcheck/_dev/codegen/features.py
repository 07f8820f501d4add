"""What a generated module needs that the first release of its format did not have."""

from ..._contracts.contract import Contract, uses_keyword
from ..._contracts.schema.rich import uses_rich_formats

# That release reads these keys from a module, and ignores any other without a word.
_FIRST_KEYS = frozenset(
    {"name", "description", "risk", "context", "permissions", "rules", "errors"}
    | {"timeout_seconds", "parameters", "returns", "confirm_if", "review_if"}
)
_GUARDING_KEYWORDS = ("x-from", "x-under")


def features_used(contract: Contract) -> list[str]:
    """The module states these, so that a toolcheck which lacks one refuses to load it."""
    features = [key for key in contract.to_dict() if key not in _FIRST_KEYS]
    features += [keyword for keyword in _GUARDING_KEYWORDS if uses_keyword(contract, keyword)]
    if uses_rich_formats(contract.parameters, contract.returns):
        features.append("rich_types")
    return features
