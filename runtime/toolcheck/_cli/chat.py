"""`toolcheck chat`."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .._base.text.strings import as_json, printable, shorten
from .._base.values.results import Pending, Result
from .chat_model import chat_maker
from .hints import show_hints
from .options import caller_from, caller_options, project_from, project_option, toolbox_of
from .terminal import CannotRun, remark, show, show_pending, show_result

if TYPE_CHECKING:
    from ..chat import Chat


@click.command("chat")
@click.option("--model", help="Overrides TOOLCHECK_MODEL and the settings.")
@click.option("--base-url", metavar="URL", help="Overrides TOOLCHECK_BASE_URL and the settings.")
@click.option("--repair", is_flag=True, help="Make lossless repairs to calls that fail.")
@caller_options
@project_option
def chat_command(
    model: str | None,
    base_url: str | None,
    repair: bool,
    assignments: Sequence[str],
    permissions: Sequence[str],
    folder: Path | None,
) -> None:
    """Talk to a model that can call the tools. End with Ctrl-D."""
    from ..chat import ChatError

    project = project_from(folder)
    make_chat = chat_maker(project, model=model, base_url=base_url, stream=True)
    if make_chat is None:
        raise CannotRun("no model is set: use --model, TOOLCHECK_MODEL or [tool.toolcheck.chat]")
    box, caller = toolbox_of(project), caller_from(project, assignments, permissions)
    answer = _Answer()
    try:
        with contextlib.closing(
            make_chat(box.replace(repair=True) if repair else box, caller)
        ) as chat:
            chat.on_text = answer.write
            chat.on_result = lambda *call: _show_call(chat, answer, *call)
            while (text := _ask("you> ")) is not None:
                if text:
                    _converse(chat, answer, text)
    except ChatError as error:
        answer.end()
        raise CannotRun(str(error)) from error


class _Answer:
    """Prints the model's words as they arrive. Each line is marked, so none can pass for ours."""

    def __init__(self) -> None:
        self._is_in_a_line = False

    def write(self, text: str) -> None:
        for line in text.replace("\r", "").splitlines(keepends=True):
            [words] = line.splitlines()
            sys.stdout.write(("" if self._is_in_a_line else "model> ") + printable(words))
            self._is_in_a_line = True
            if words != line:
                self.end()
        sys.stdout.flush()

    def end(self) -> None:
        if self._is_in_a_line:
            show()
        self._is_in_a_line = False


def _converse(chat: "Chat", answer: _Answer, text: str) -> None:
    turn = chat.send(text)
    while True:
        answer.end()
        if turn.stopped != "paused":
            break
        for result in turn.results:
            _decide(chat, result.pending)
        turn = chat.resume()
    cause = f" ({turn.cause})" if turn.cause else ""
    if turn.stopped == "rounds":
        remark(f"Stopped after {chat.max_rounds} rounds without an answer{cause}.")
    elif turn.stopped == "refused":
        remark(f"The model refused to answer{cause}. {turn.answer}".rstrip())
    elif turn.stopped == "cut_off":
        remark(f"The answer was cut off{cause}.")
    elif not turn.answer.strip():
        remark("The model's answer was empty.")


def _decide(chat: "Chat", pending: Pending | None) -> None:
    asked = pending.id if pending else ""
    # A changed preview comes back as a new question.
    while pending and pending.stage == "confirm":
        show_pending(chat.box, pending)
        agreed = (_ask("Run this? [y/N] ") or "").lower() in ("y", "yes")
        if agreed:
            result = chat.box.confirm(pending.id, chat.ctx, budgets_used=pending.budgets_used)
        else:
            result = chat.box.reject(pending.id, chat.ctx)
        show_result(pending.tool, result)
        show_hints(chat.box, pending.tool, result)
        if result.code not in ("OK", "CANCELLED") and not result.pending:
            chat.tell(asked, result)
        pending = result.pending


def _show_call(chat: "Chat", answer: _Answer, tool: str, arguments: Any, result: Result) -> None:
    answer.end()
    shown = chat.box.mask(tool, arguments)
    show(f"call> {tool} {shorten(as_json(shown), 400)}")
    if result.pending:
        show(f"{tool}: {result.code}")
    else:
        show_result(tool, result)


def _ask(prompt: str) -> str | None:
    sys.stdout.write(prompt)
    sys.stdout.flush()
    line = sys.stdin.buffer.readline()
    if not (line and sys.stdin.isatty()):
        show()
    return line.decode(errors="replace").strip() if line else None
