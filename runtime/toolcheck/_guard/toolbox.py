"""The Toolbox: every public method, each a short way into the core."""

import dataclasses
import warnings
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, Self, TypedDict, Unpack

from .._audit.delivery import Notifier
from .._audit.file import FileDestination
from .._audit.listeners import OnEvent
from .._audit.search import AuditLog, can_be_read_back
from .._audit.table import TableDestination
from .._base.text.messages import Language
from .._base.values.arguments import Limits
from .._base.values.context import Context, DepsT
from .._base.values.results import CallRecord, Pending, Result
from .._contracts.contract import Contract
from .._contracts.tool import Tool
from .._providers import answers
from .._providers.export import Export, Exporter
from .._providers.replies import read_reply
from .._providers.targets import TargetName, target_named
from .._store import records
from .._store.conversations import StoredConversation
from .call import Call
from .conversations.conversation import Conversation
from .conversations.updates import Updates, updates_for
from .entry import guarded, new_call
from .execution.modes import ASYNC, MAX_THREADS, SYNC, Mode, drive
from .options import NOT_GIVEN, Exceptions, NotGiven, Options, Refresh, Scope, Transaction
from .records import queues
from .records.decisions import decide
from .records.queues import Page
from .records.requests import Request, figures
from .report import masked_alone
from .respond import Reply, Responder
from .setup import Setup

if TYPE_CHECKING:
    from .._audit.trail import Audit
    from .._store.location import Location

DEFAULT_STORE = ".toolcheck/state.db"
DEFAULT_AUDIT = ".toolcheck/audit.jsonl"

_DEFAULT_LIMITS = Limits()


class _Changes(TypedDict, total=False):
    """The options that `replace` takes."""

    deps: Any
    scope: Scope | None
    transaction: Transaction | None
    store: "Location | None"
    audit: "Audit | Sequence[Audit] | None"
    on_event: OnEvent | Sequence[OnEvent] | None
    notify: Notifier | None
    telemetry: bool
    candidate: Iterable[Contract] | Mapping[str, Contract] | None
    language: Language
    repair: bool
    limits: Limits
    exceptions: Exceptions | None
    refresh_context: Refresh | None
    confirm_within: timedelta
    review_within: timedelta
    close_within: timedelta
    max_threads: int


class Toolbox(Generic[DepsT]):
    """Tools behind one guard. It is safe to share between threads and tasks, and across a fork.

    A method whose name starts with `a` is the async version of the one without. Wherever `deps` is
    taken, it becomes `ctx.deps` for that call, in the place of the Toolbox's `deps` or `scope`.

    Args:
        deps: The application's services, handed to every function as `ctx.deps`.
        scope: Takes the caller's Context, and gives a context manager, sync or async, that yields
            `ctx.deps`. It is left before an outcome is stored, by the exception if there is one.
        transaction: For calls that are given their own `deps`: takes those, and gives a context
            manager that is entered and left as a scope is. None says that handlers commit by
            themselves. A write with its own `deps` does not run unless one of the two is given.
        store: A SQLite file, a database URL or an Engine. With None, calls that need it are
            UNAVAILABLE.
        audit: A file, a text stream, a Logger, a database URL, or a list of these. None is off.
        on_event: Functions, sync or async, that hear each `Event` after it is committed.
        notify: A `toolcheck.notify.Webhook`, which hears of calls that need a person.
        telemetry: Give each call an OpenTelemetry span, and measure its duration.
        candidate: Contracts to try on live calls. A difference goes on the event, and no further.
        language: Of the built-in messages.
        repair: Make lossless repairs to a call that fails as sent.
        exceptions: The application's exception classes, each mapped to a result code or to a
            function that makes a `Refusal` from the exception.
        refresh_context: Before a review, gives the original caller's context as it is now, or
            None if they may no longer act. It can only take rights away.
        confirm_within: How long a call waits for its caller.
        review_within: How long it then waits for a second person.
        close_within: How long closing, or a normal exit, waits for running writes.
        max_threads: How many sync functions run at once for async callers and under time limits.
    """

    def __init__(
        self,
        tools: Iterable[Tool[DepsT]],
        *,
        deps: DepsT | None = None,
        scope: Scope | None = None,
        transaction: Transaction | NotGiven | None = NOT_GIVEN,
        store: "Location | None" = DEFAULT_STORE,
        audit: "Audit | Sequence[Audit] | None" = DEFAULT_AUDIT,
        on_event: OnEvent | Sequence[OnEvent] | None = None,
        notify: Notifier | None = None,
        telemetry: bool = False,
        candidate: Iterable[Contract] | Mapping[str, Contract] | None = None,
        language: Language = "en",
        repair: bool = False,
        limits: Limits = _DEFAULT_LIMITS,
        exceptions: Exceptions | None = None,
        refresh_context: Refresh | None = None,
        confirm_within: timedelta = timedelta(minutes=15),
        review_within: timedelta = timedelta(hours=24),
        close_within: timedelta = timedelta(seconds=10),
        max_threads: int = MAX_THREADS,
    ) -> None:
        options = Options(
            deps=deps,
            scope=scope,
            transaction=transaction,
            store=store,
            audit=audit,
            on_event=on_event,
            notify=notify,
            telemetry=telemetry,
            candidate=_listed(candidate),
            language=language,
            repair=repair,
            limits=limits,
            exceptions=dict(exceptions or {}),
            refresh_context=refresh_context,
            confirm_within=confirm_within,
            review_within=review_within,
            close_within=close_within,
            max_threads=max_threads,
        )
        self._setup = Setup(tools, options)
        self._exporters: dict[str, Exporter] = {}
        self._went_out_strict: dict[str, set[str]] = {}  # the tools, by target

    # What it is made of

    @property
    def tools(self) -> Mapping[str, Tool[DepsT]]:
        """The tools, by name."""
        return MappingProxyType(self._setup.tools)

    @property
    def limits(self) -> Limits:
        """The limits on arguments and results."""
        return self._setup.options.limits

    @property
    def language(self) -> Language:
        """The language of the built-in messages."""
        return self._setup.options.language

    @property
    def close_within(self) -> timedelta:
        """How long closing waits for running writes."""
        return self._setup.options.close_within

    @property
    def has_store(self) -> bool:
        """Whether calls can wait for a person, and have idempotency keys."""
        return self._setup.journal.has_store

    @property
    def audit_path(self) -> Path | None:
        """The first file that the audit goes to, if any. One like `/dev/stdout` comes last."""
        destinations = (outlet.destination for outlet in self._setup.journal.outlets)
        paths = [d.path for d in destinations if isinstance(d, FileDestination)]
        return max(paths, key=can_be_read_back, default=None)

    def audit_log(self) -> AuditLog | None:
        """The audit, for reading: its table if it has one, or else its file. None if neither."""
        for outlet in self._setup.journal.outlets:
            if isinstance(outlet.destination, TableDestination):
                return AuditLog(outlet.destination.database)
        return AuditLog(self.audit_path) if self.audit_path else None

    def replace(
        self, tools: Iterable[Tool[DepsT]] | None = None, **options: Unpack[_Changes]
    ) -> Self:
        """A Toolbox like this one, with other tools or options.

        It shares the connections, files and threads that it does not replace, and closes only
        its own. Giving `deps` drops `scope`, and the other way round.
        """
        changes: dict[str, Any] = dict(options)
        for given, dropped in (("deps", "scope"), ("scope", "deps")):
            if options.get(given) is not None:
                changes.setdefault(dropped, None)
        if "candidate" in options:
            changes["candidate"] = _listed(options["candidate"])
        if "exceptions" in options:
            changes["exceptions"] = dict(options["exceptions"] or {})
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), _exporters={})
        copy._setup = Setup(
            self.tools.values() if tools is None else tools,
            dataclasses.replace(self._setup.options, **changes),
            parent=self._setup,
        )
        return copy

    def close(self) -> None:
        """Wait for running writes, then release files and connections. A call reopens them."""
        self._setup.close()

    async def aclose(self) -> None:
        """`close`, while the event loop goes on serving the writes that it waits for."""
        await ASYNC.run(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    # Calls

    def call(
        self,
        name: str,
        arguments: object,
        ctx: Context,
        idempotency_key: str | None = None,
        *,
        deps: DepsT | None = None,
        metadata: Any = None,
        conversation: Conversation | None = None,
    ) -> Result:
        """Check a call and run it. Nothing that a model sends makes this raise.

        Args:
            arguments: JSON text, bytes or a parsed mapping.
            metadata: The host's JSON. It comes back on `Pending` and on events.
            conversation: Where the values that a contract marks with `x-from` must come from.
        """
        call = new_call(name, arguments, ctx, idempotency_key, deps, metadata, conversation)
        return drive(guarded(self._setup, SYNC, call))

    async def acall(
        self,
        name: str,
        arguments: object,
        ctx: Context,
        idempotency_key: str | None = None,
        *,
        deps: DepsT | None = None,
        metadata: Any = None,
        conversation: Conversation | None = None,
    ) -> Result:
        """`call`. If it is cancelled, a write that has started still runs to its end."""
        call = new_call(name, arguments, ctx, idempotency_key, deps, metadata, conversation)
        return await guarded(self._setup, ASYNC, call)

    def check(
        self,
        name: str,
        arguments: object,
        ctx: Context,
        *,
        deps: DepsT | None = None,
        conversation: Conversation | None = None,
    ) -> Result:
        """Say what `call` would do. No handler runs, and nothing is stored, taken or logged."""
        call = new_call(name, arguments, ctx, None, deps, None, conversation, is_dry_run=True)
        return drive(guarded(self._setup, SYNC, call))

    async def acheck(
        self,
        name: str,
        arguments: object,
        ctx: Context,
        *,
        deps: DepsT | None = None,
        conversation: Conversation | None = None,
    ) -> Result:
        """The async version of `check`."""
        call = new_call(name, arguments, ctx, None, deps, None, conversation, is_dry_run=True)
        return await guarded(self._setup, ASYNC, call)

    def mask(self, name: str, arguments: object) -> Any:
        """A call's arguments as the audit log would hold them, for the host's own screens."""
        return masked_alone(self._setup, name, arguments)[0]

    # Providers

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

    def tool_named(self, target: TargetName, name: str) -> Tool[DepsT] | None:
        """The tool that goes by this name with a provider, which may not be the contract's."""
        return self._setup.tools.get(self._exporter(target).original_tool_names.get(name, name))

    def respond(
        self,
        target: TargetName,
        response: Any,
        ctx: Context,
        idempotency_key: str | None = None,
        *,
        strict: bool | None = None,
        namespace: str | None = None,
        deps: DepsT | None = None,
        metadata: Any = None,
        conversation: Conversation | None = None,
    ) -> Reply:
        """Run every call in a response, or in its message, and answer each of them.

        Args:
            strict: Whether the tools went out strict, so that null means left out. By default
                that holds for the tools that this Toolbox, or a copy, has itself exported so.
            namespace: The one in which the tools were offered, if any.
        """
        template = new_call(None, None, ctx, idempotency_key, deps, metadata, conversation)
        return drive(self._respond(SYNC, target, response, template, strict, namespace))

    async def arespond(
        self,
        target: TargetName,
        response: Any,
        ctx: Context,
        idempotency_key: str | None = None,
        *,
        strict: bool | None = None,
        namespace: str | None = None,
        deps: DepsT | None = None,
        metadata: Any = None,
        conversation: Conversation | None = None,
    ) -> Reply:
        """`respond`. Neighbouring reads run side by side; everything else keeps its order."""
        template = new_call(None, None, ctx, idempotency_key, deps, metadata, conversation)
        return await self._respond(ASYNC, target, response, template, strict, namespace)

    def check_reply(
        self,
        target: TargetName,
        response: Any,
        ctx: Context,
        *,
        strict: bool | None = None,
        namespace: str | None = None,
        deps: DepsT | None = None,
        conversation: Conversation | None = None,
    ) -> Reply:
        """`check` for every call in a response."""
        template = new_call(None, None, ctx, None, deps, None, conversation, is_dry_run=True)
        return drive(self._respond(SYNC, target, response, template, strict, namespace))

    async def acheck_reply(
        self,
        target: TargetName,
        response: Any,
        ctx: Context,
        *,
        strict: bool | None = None,
        namespace: str | None = None,
        deps: DepsT | None = None,
        conversation: Conversation | None = None,
    ) -> Reply:
        """The async version of `check_reply`."""
        template = new_call(None, None, ctx, None, deps, None, conversation, is_dry_run=True)
        return await self._respond(ASYNC, target, response, template, strict, namespace)

    def updates(
        self, target: TargetName, messages: Iterable[Any], ctx: Context
    ) -> list[dict[str, Any]]:
        """The messages to add to a history, before the user's next one. This runs nothing.

        They answer each call that has no answer, and tell what became of each of this caller's
        calls that the model last heard was waiting, running or unknown. Raises ValueError for a
        message in another shape, and `UnavailableError` if an answer depends on a failing store.
        """
        found = self.follow(target, messages, ctx)
        news = (answers.text_message(target, text) for text in found.news())
        return [*found.answers(found.unanswered), *news]

    async def aupdates(
        self, target: TargetName, messages: Iterable[Any], ctx: Context
    ) -> list[dict[str, Any]]:
        """The async version of `updates`."""
        return await ASYNC.blocking(lambda: self.updates(target, messages, ctx))

    def follow(
        self,
        target: TargetName,
        messages: Iterable[Any],
        ctx: Context,
        *,
        place: str | None = None,
        shape: TargetName | None = None,
    ) -> Updates:
        """Where a history's open calls stand now. Its `pending` lists those that still wait.

        Args:
            place: For adapters: their name for the conversation, as they gave it with each call.
            shape: For adapters: the format of `messages`, if `target` only named the tools.
        """
        if not isinstance(ctx, Context):
            raise TypeError("ctx must be a toolcheck.Context")
        history = [messages] if isinstance(messages, str) else list(messages)
        exporter = self._exporter(target)
        return updates_for(self._setup, exporter, history, ctx, place, shape or target)

    def outcome_message(
        self,
        target: TargetName,
        tool: str | Pending,
        outcome: Result,
        *,
        call_id: str | None = None,
    ) -> dict[str, Any]:
        """A message that tells the model how a call ended, once it has been told to wait.

        The call's `Pending`, and the provider's `call_id`, let the model tell it from others.
        """
        exporter, max_bytes = self._exporter(target), self.limits.max_result_bytes
        which = (
            answers.Which(tool.tool, call_id, tool.arguments, tool.masked_arguments)
            if isinstance(tool, Pending)
            else answers.Which(tool, call_id)
        )
        text = answers.outcome_text(exporter, which, outcome, max_bytes, self.language)
        return answers.text_message(target, text)

    # Decisions

    def confirm(
        self,
        pending_id: str,
        ctx: Context,
        reason: str | None = None,
        *,
        deps: DepsT | None = None,
        budgets_used: Mapping[str, object] | None = None,
    ) -> Result:
        """Confirm one's own call, or approve another's as its reviewer. It runs at most once.

        Args:
            budgets_used: `Pending.budgets_used` of the card that the person saw. Without it they
                are taken to have seen the figures from when the call began to wait.
        """
        used = figures(budgets_used)
        request = Request("confirm", pending_id, ctx, _text(reason), deps, budgets_used=used)
        return drive(decide(self._setup, SYNC, request))

    async def aconfirm(
        self,
        pending_id: str,
        ctx: Context,
        reason: str | None = None,
        *,
        deps: DepsT | None = None,
        budgets_used: Mapping[str, object] | None = None,
    ) -> Result:
        """The async version of `confirm`."""
        used = figures(budgets_used)
        request = Request("confirm", pending_id, ctx, _text(reason), deps, budgets_used=used)
        return await decide(self._setup, ASYNC, request)

    def amend(
        self,
        pending_id: str,
        ctx: Context,
        arguments: object,
        reason: str | None = None,
        *,
        deps: DepsT | None = None,
    ) -> Result:
        """Replace a waiting call with one that has these arguments, for its caller to confirm."""
        request = Request("amend", pending_id, ctx, _text(reason), deps, arguments)
        return drive(decide(self._setup, SYNC, request))

    async def aamend(
        self,
        pending_id: str,
        ctx: Context,
        arguments: object,
        reason: str | None = None,
        *,
        deps: DepsT | None = None,
    ) -> Result:
        """The async version of `amend`."""
        request = Request("amend", pending_id, ctx, _text(reason), deps, arguments)
        return await decide(self._setup, ASYNC, request)

    def reject(self, pending_id: str, ctx: Context, reason: str | None = None) -> Result:
        """Refuse a waiting call for good. The result is CANCELLED, unless it was decided before."""
        request = Request("reject", pending_id, ctx, _text(reason))
        return drive(decide(self._setup, SYNC, request))

    async def areject(self, pending_id: str, ctx: Context, reason: str | None = None) -> Result:
        """The async version of `reject`."""
        request = Request("reject", pending_id, ctx, _text(reason))
        return await decide(self._setup, ASYNC, request)

    def settle(
        self, call_id: str, ctx: Context, *, done: bool, reason: str | None = None
    ) -> Result:
        """Record what a person found: OK if the action was done, CANCELLED if it was not."""
        request = Request("settle", call_id, ctx, _text(reason), done=bool(done))
        return drive(decide(self._setup, SYNC, request))

    async def asettle(
        self, call_id: str, ctx: Context, *, done: bool, reason: str | None = None
    ) -> Result:
        """The async version of `settle`."""
        request = Request("settle", call_id, ctx, _text(reason), done=bool(done))
        return await decide(self._setup, ASYNC, request)

    def outcome(self, pending_id: str, ctx: Context) -> Result:
        """Where a call stands now, wherever it was decided. This decides nothing."""
        request = Request("look", pending_id, ctx)
        return drive(decide(self._setup, SYNC, request))

    async def aoutcome(self, pending_id: str, ctx: Context) -> Result:
        """The async version of `outcome`."""
        request = Request("look", pending_id, ctx)
        return await decide(self._setup, ASYNC, request)

    # Reading the store. These raise `UnavailableError`.

    def pending(
        self,
        ctx: Context,
        *,
        limit: int | None = None,
        after: str | None = None,
        tool: str | None = None,
        search: str | None = None,
    ) -> list[Pending]:
        """The calls that this person may decide, oldest first.

        Args:
            after: The id of the last call of the page before.
            search: A word or phrase in the call's arguments, preview, reasons or ids.
        """
        page = Page(limit, after, tool, search)
        return queues.pending_for(self._setup, ctx, page)

    async def apending(
        self,
        ctx: Context,
        *,
        limit: int | None = None,
        after: str | None = None,
        tool: str | None = None,
        search: str | None = None,
    ) -> list[Pending]:
        """The async version of `pending`."""
        page = Page(limit, after, tool, search)
        return await ASYNC.blocking(lambda: queues.pending_for(self._setup, ctx, page))

    def unsettled(
        self,
        ctx: Context,
        *,
        limit: int | None = None,
        after: str | None = None,
        tool: str | None = None,
        search: str | None = None,
    ) -> list[Pending]:
        """Calls with an unknown outcome, for holders of `settle:<tool>` in their tenant."""
        page = Page(limit, after, tool, search)
        return queues.unsettled_for(self._setup, ctx, page)

    async def aunsettled(
        self,
        ctx: Context,
        *,
        limit: int | None = None,
        after: str | None = None,
        tool: str | None = None,
        search: str | None = None,
    ) -> list[Pending]:
        """The async version of `unsettled`."""
        page = Page(limit, after, tool, search)
        return await ASYNC.blocking(lambda: queues.unsettled_for(self._setup, ctx, page))

    def calls(
        self,
        ctx: Context,
        *,
        limit: int | None = 50,
        after: str | None = None,
        tool: str | None = None,
        search: str | None = None,
    ) -> list[CallRecord]:
        """This person's own stored calls, newest first, each with its state and decisions."""
        page = Page(limit, after, tool, search)
        return queues.calls_of(self._setup, ctx, page)

    async def acalls(
        self,
        ctx: Context,
        *,
        limit: int | None = 50,
        after: str | None = None,
        tool: str | None = None,
        search: str | None = None,
    ) -> list[CallRecord]:
        """The async version of `calls`."""
        page = Page(limit, after, tool, search)
        return await ASYNC.blocking(lambda: queues.calls_of(self._setup, ctx, page))

    def lookup(self, call_id: str, ctx: Context) -> CallRecord | None:
        """One stored call, if this person may see or settle it."""
        return queues.lookup(self._setup, call_id, ctx)

    async def alookup(self, call_id: str, ctx: Context) -> CallRecord | None:
        """The async version of `lookup`."""
        return await ASYNC.blocking(lambda: queues.lookup(self._setup, call_id, ctx))

    def lookup_key(self, name: str, idempotency_key: str, ctx: Context) -> CallRecord | None:
        """The stored call of this tool that holds this caller's key."""
        return queues.lookup_key(self._setup, name, idempotency_key, ctx)

    async def alookup_key(self, name: str, idempotency_key: str, ctx: Context) -> CallRecord | None:
        """The async version of `lookup_key`."""
        return await ASYNC.blocking(
            lambda: queues.lookup_key(self._setup, name, idempotency_key, ctx)
        )

    def release_key(self, name: str, idempotency_key: str, ctx: Context) -> bool:
        """Free the key of a call that has ended. Of several who try at once, one gets True."""
        return queues.release_key(self._setup, name, idempotency_key, ctx)

    async def arelease_key(self, name: str, idempotency_key: str, ctx: Context) -> bool:
        """The async version of `release_key`."""
        return await ASYNC.blocking(
            lambda: queues.release_key(self._setup, name, idempotency_key, ctx)
        )

    def stored_conversation(self, conversation_id: str, ctx: Context) -> StoredConversation:
        """A conversation that the service keeps for this person, to `read()` or `delete()`."""
        database = self._setup.journal.store.database
        return StoredConversation(database, ctx.tenant_id or "", ctx.user_id or "", conversation_id)

    def purge(self, older_than: timedelta) -> int:
        """Delete the records that ended longer ago than this, and count them.

        Their idempotency keys become free. Waiting, running and unknown calls always stay.
        Stored conversations that have been idle for as long go too, and are not counted.
        """
        journal = self._setup.journal
        journal.recovery.sweep_all()
        return journal.store.purge(records.now() - older_than.total_seconds())

    async def apurge(self, older_than: timedelta) -> int:
        """The async version of `purge`."""
        return await ASYNC.blocking(lambda: self.purge(older_than))

    def _respond(
        self,
        mode: Mode,
        target: TargetName,
        response: Any,
        template: Call,
        strict: bool | None,
        namespace: str | None,
    ) -> Coroutine[Any, Any, Reply]:
        responder = Responder(self._setup, self._exporter(target), mode, template, strict)
        return responder.respond(read_reply(target, response, namespace))

    def _exporter(self, target: str) -> Exporter:
        if target not in self._exporters:
            exporter = Exporter((t.contract for t in self.tools.values()), target_named(target))
            exporter.ever_strict = self._went_out_strict.setdefault(target, set())
            self._exporters.setdefault(target, exporter)
        return self._exporters[target]


def _listed(contracts: Iterable[Contract] | Mapping[str, Contract] | None) -> list[Contract] | None:
    if contracts is None:
        return None
    return list(contracts.values() if isinstance(contracts, Mapping) else contracts)


def _text(reason: object) -> str | None:
    return None if reason is None else str(reason)
