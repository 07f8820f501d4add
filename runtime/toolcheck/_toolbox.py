"""The Toolbox: the guard, together with what it offers to each provider."""

import warnings
from functools import cached_property
from typing import Any

from ._core.execution import ASYNC, SYNC, Mode, drive
from ._core.guard import Guard
from ._providers.answers import text_message
from ._providers.export import Export, Exporter
from ._providers.replies import read_reply
from ._providers.respond import Reply, Responder
from ._providers.targets import TargetName, target_named
from ._text.messages import say
from ._values.context import Context, DepsT
from ._values.results import Result


class Toolbox(Guard[DepsT]):
    """Tools behind one guard. It is safe to share between threads and tasks."""

    def definitions(
        self, target: TargetName, *, strict: bool = False, ctx: Context | None = None
    ) -> list[dict[str, Any]]:
        """The tool list for a request. Given `ctx`, only the tools that this caller may use.

        A tool that strict mode cannot express goes out non-strict, with a warning.
        """
        export = self.export(target, strict=strict, ctx=ctx)
        for note in (note for note in export.notes if note.is_warning):
            warnings.warn(str(note), stacklevel=2)
        return export.definitions

    def export(
        self, target: TargetName, *, strict: bool = False, ctx: Context | None = None
    ) -> Export:
        """`definitions`, together with a note on everything that the export changed."""
        offered = None if ctx is None else [tool.name for tool in self._setup.offered_to(ctx)]
        return self._exporter(target).export(offered, strict=strict)

    def respond(
        self,
        target: TargetName,
        response: Any,
        ctx: Context,
        idempotency_key: str | None = None,
        *,
        strict: bool | None = None,
    ) -> Reply:
        """Run every call in a response, or in its message, and answer each of them.

        `strict` says whether the tools went out strict, so that null means left out. By default
        that holds for the tools that this Toolbox has itself exported so.
        """
        responder = self._responder(target, SYNC, ctx, strict)
        return drive(responder.respond(read_reply(target, response), idempotency_key))

    async def arespond(
        self,
        target: TargetName,
        response: Any,
        ctx: Context,
        idempotency_key: str | None = None,
        *,
        strict: bool | None = None,
    ) -> Reply:
        """Neighbouring reads run side by side; everything else keeps its order."""
        responder = self._responder(target, ASYNC, ctx, strict)
        return await responder.respond(read_reply(target, response), idempotency_key)

    def outcome_message(self, target: TargetName, tool: str, outcome: Result) -> dict[str, Any]:
        """A message that tells the model how a call ended, once it has been told to wait."""
        name = self._exporter(target).tool_names.get(tool, tool)
        text = say("outcome", self._setup.options.language, tool=name, result=outcome.to_json())
        return text_message(target, text)

    def _responder(
        self, target: str, mode: Mode, ctx: Context, strict: bool | None, only_check: bool = False
    ) -> Responder:
        return Responder(self._setup, self._exporter(target), mode, ctx, strict, only_check)

    def _exporter(self, target: str) -> Exporter:
        if target not in self._exporters:
            contracts = (tool.contract for tool in self.tools.values())
            self._exporters.setdefault(target, Exporter(contracts, target_named(target)))
        return self._exporters[target]

    @cached_property
    def _exporters(self) -> dict[str, Exporter]:
        return {}
