"""An application's own tools as contracts: functions, models, and the tools of four frameworks."""

from .contracts import import_python

__all__ = ["import_python"]
