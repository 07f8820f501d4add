"""What can go wrong. No error of an evaluation quotes a value, so each is fit for a log."""

from ..._base.text.strings import shorten


class ExpressionError(ValueError):
    """An expression cannot be compiled. `at` is the offset of the fault in its text."""

    def __init__(self, cause: str, text: str, at: int) -> None:
        rest = shorten(" ".join(text[at : at + 200].split()), 40)
        place = f"at character {at + 1}: {rest}" if rest else "at the end"
        super().__init__(f"{cause} ({place})")
        self.cause, self.at = cause, at


class EvaluationError(Exception):
    """An error in CEL's sense: `&&`, `||`, `all` and `exists` drop it if another part decides."""


class Misshapen(Exception):
    """A value that was read is not as its schema says. No operator drops this."""

    def __init__(self, place: str) -> None:
        super().__init__(f"{place} is not as its schema says")
        self.place = place


class OutOfSteps(Exception):
    """An evaluation has used up its steps. No operator drops this."""
