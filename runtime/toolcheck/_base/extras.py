"""Optional dependencies: a missing one is named, with the command that installs it."""

import importlib.util


class MissingExtraError(ImportError):
    pass


def require(extra: str, *modules: str) -> None:
    """Raise `MissingExtraError` unless each of the top-level `modules` can be imported."""
    if not all(map(importlib.util.find_spec, modules)):
        # By path or URL: the name on the public index belongs to another project.
        raise MissingExtraError(
            f'toolcheck needs its {extra} extra for this: pip install "PATH/TO/toolcheck[{extra}]"'
        )


def require_generator() -> None:
    """Raise `MissingExtraError` in a lean install, which leaves the code generator out."""
    if not importlib.util.find_spec("datamodel_code_generator"):
        raise MissingExtraError(
            "this install of toolcheck has no code generator: generate in a full install, "
            'from pip install "PATH/TO/toolcheck"'
        )
