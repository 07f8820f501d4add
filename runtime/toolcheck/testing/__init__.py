"""Contract tests for pytest, and helpers for testing an application's own rules and handlers."""

from .._base.publishing import publish
from ._plugin import contract_tests
from ._sandbox import Sandbox, sample_arguments

__all__ = ["Sandbox", "contract_tests", "sample_arguments"]
publish(__name__, __all__)
