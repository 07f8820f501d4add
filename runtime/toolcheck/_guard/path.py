"""The call path: one pass of a call through `evaluate` and `enforce`."""

import contextlib

from .._base.values.results import Result
from .candidate import difference
from .enforce import enforce
from .evaluate import evaluate
from .execution.watch import CallerLeft
from .passes import Pass
from .subject import Subject


async def take_pass(this: Pass) -> Result | None:
    """None if the call lost a race. Only an interruption is raised, once it is on record."""
    try:
        if this.setup.candidate and not (this.call.deciding or this.call.is_dry_run):
            this.candidate = difference(this.setup, this.call)
        return await enforce(this, await evaluate(this))
    except GeneratorExit:
        raise
    except BaseException as interruption:
        with contextlib.suppress(BaseException):
            await this.leave_scope(interruption)
        if not this.has_spoken:
            with contextlib.suppress(CallerLeft):
                this.take_last_word()
                note_stopped(this, "CANCELLED")
        raise
    finally:
        this.mode.close()


def note_stopped(this: Pass, code: str) -> Result:
    """The result and the line of a call that was stopped with nothing changed."""
    subject = Subject(this, None)
    result = subject.result(code, retryable=code != "CANCELLED")
    if not this.call.is_dry_run:
        this.setup.journal.note(subject.line(result))
    return result
