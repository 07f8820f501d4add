"""A subset of the Common Expression Language, typed by JSON Schemas, with exact numbers.

`compile_expression` parses and type-checks a text once. The `Expression` that it gives can then be
evaluated any number of times, from any thread.
"""

from .compiler import Expression, compile_expression
from .errors import EvaluationError, ExpressionError, Misshapen, OutOfSteps
from .types import DYN, Declared, Namespace, Type

__all__ = [
    "DYN",
    "Declared",
    "EvaluationError",
    "Expression",
    "ExpressionError",
    "Misshapen",
    "Namespace",
    "OutOfSteps",
    "Type",
    "compile_expression",
]
