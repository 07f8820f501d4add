"""Giving public classes the name of their public module."""

import sys
from collections.abc import Iterable


def publish(module: str, names: Iterable[str]) -> None:
    """Pickles and tracebacks then name `module`, and stay right when a private folder moves."""
    for value in (getattr(sys.modules[module], name, None) for name in names):
        if isinstance(value, type) and "._" in value.__module__:
            value.__module__ = module
