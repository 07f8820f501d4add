"""The methods through which a host calls tools and decides on calls."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from pathlib import Path
from types import MappingProxyType
from typing import Any, Generic, Self

from .._store import records
from .._text.messages import Language
from .._values.arguments import Limits
from .._values.context import Context, DepsT
from .._values.results import Pending, Result
from .._values.tool import Tool
from . import decisions
from .attempt import Attempt
from .decisions import decision_path
from .execution import ASYNC, SYNC, Mode, drive
from .path import call_path
from .setup import Exceptions, Location, Options, Refresh, Setup, store_url
from .waiting import scoped_digest

DEFAULT_STORE = ".toolcheck/state.db"
DEFAULT_AUDIT = ".toolcheck/audit.jsonl"

_DEFAULT_LIMITS = Limits()


class Guard(Generic[DepsT]):
    def __init__(
        self,
        tools: Iterable[Tool[DepsT]],
        *,
        deps: DepsT | None = None,
        store: Location = DEFAULT_STORE,
        audit: Location = DEFAULT_AUDIT,
        language: Language = "en",
        repair: bool = False,
        limits: Limits = _DEFAULT_LIMITS,
        exceptions: Exceptions | None = None,
        refresh_context: Refresh | None = None,
        confirm_within: timedelta = timedelta(minutes=15),
        review_within: timedelta = timedelta(hours=24),
    ) -> None:
        """
        Args:
            deps: The application's services, handed to every function as `ctx.deps`.
            store: A SQLite file or a database URL. With None, calls that need it are UNAVAILABLE.
            audit: The audit log's file. None switches it off.
            language: Of the built-in sentences.
            repair: Make lossless repairs to a call that fails as sent.
            exceptions: The application's exception classes, each mapped to a result code or to a
                function that makes a `Refusal` from the exception.
            refresh_context: Before a review, gives the original caller's context as it is now, or
                None if they may no longer act.
        """
        options = Options(
            deps=deps,
            store=store_url(store),
            audit=None if audit is None else os.path.abspath(audit),
            language=language,
            repair=repair,
            limits=limits,
            exceptions=dict(exceptions or {}),
            refresh_context=refresh_context,
            confirm_within=confirm_within,
            review_within=review_within,
        )
        self._setup = Setup(tools, options)

    @property
    def tools(self) -> Mapping[str, Tool[DepsT]]:
        """The tools, by name."""
        return MappingProxyType(self._setup.tools)

    @property
    def limits(self) -> Limits:
        return self._setup.options.limits

    @property
    def language(self) -> Language:
        return self._setup.options.language

    @property
    def audit_path(self) -> Path | None:
        return self._setup.audit.path if self._setup.audit else None

    def replace(self, tools: Iterable[Tool[DepsT]] | None = None, **options: Any) -> Self:
        """A new Toolbox like this one, with other tools or options, such as `deps` in a test."""
        own = self._setup.options
        kept = {field.name: getattr(own, field.name) for field in dataclasses.fields(own)}
        return type(self)(self.tools.values() if tools is None else tools, **(kept | options))

    def close(self) -> None:
        """Close the audit log and the store's connections. A later call opens them again."""
        self._setup.close()

    def check(self, name: str, arguments: object, ctx: Context) -> Result:
        """Steps 1 to 6. No handler runs, and nothing is stored or logged."""
        return drive(call_path(Attempt(self._setup, SYNC, name, arguments, ctx), only_check=True))

    async def acheck(self, name: str, arguments: object, ctx: Context) -> Result:
        return await call_path(Attempt(self._setup, ASYNC, name, arguments, ctx), only_check=True)

    def call(
        self, name: str, arguments: object, ctx: Context, idempotency_key: str | None = None
    ) -> Result:
        """Check a call and run it. `arguments` is JSON text, bytes or a parsed mapping.

        Nothing that a model sends makes this raise.
        """
        attempt = Attempt(self._setup, SYNC, name, arguments, ctx)
        if idempotency_key is not None and idempotency_key != "":
            attempt.key = str(idempotency_key)
        return drive(call_path(attempt))

    async def acall(
        self, name: str, arguments: object, ctx: Context, idempotency_key: str | None = None
    ) -> Result:
        attempt = Attempt(self._setup, ASYNC, name, arguments, ctx)
        if idempotency_key is not None and idempotency_key != "":
            attempt.key = str(idempotency_key)
        return await call_path(attempt)

    def pending(self, ctx: Context) -> list[Pending]:
        """The calls that this person may decide, oldest first. Raises `UnavailableError`."""
        return decisions.pending_for(self._setup, ctx)

    async def apending(self, ctx: Context) -> list[Pending]:
        return await ASYNC.blocking(lambda: self.pending(ctx))

    def confirm(self, pending_id: str, ctx: Context, reason: str | None = None) -> Result:
        """Confirm one's own call, or approve another's as its reviewer. It runs at most once."""
        return drive(self._decide(SYNC, "confirm", decisions.confirm, pending_id, ctx, reason))

    async def aconfirm(self, pending_id: str, ctx: Context, reason: str | None = None) -> Result:
        return await self._decide(ASYNC, "confirm", decisions.confirm, pending_id, ctx, reason)

    def reject(self, pending_id: str, ctx: Context, reason: str | None = None) -> Result:
        """Refuse a waiting call for good. The result is CANCELLED, unless it was decided before."""
        return drive(self._decide(SYNC, "reject", decisions.reject, pending_id, ctx, reason))

    async def areject(self, pending_id: str, ctx: Context, reason: str | None = None) -> Result:
        return await self._decide(ASYNC, "reject", decisions.reject, pending_id, ctx, reason)

    def outcome(self, pending_id: str, ctx: Context) -> Result:
        """Where a call stands now, wherever it was decided. This decides nothing."""
        return drive(self._decide(SYNC, "look", None, pending_id, ctx, None))

    async def aoutcome(self, pending_id: str, ctx: Context) -> Result:
        return await self._decide(ASYNC, "look", None, pending_id, ctx, None)

    def unsettled(self, ctx: Context) -> list[Pending]:
        """Calls with an unknown outcome, for holders of `settle:<tool>` in their tenant."""
        return decisions.unsettled_for(self._setup, ctx)

    async def aunsettled(self, ctx: Context) -> list[Pending]:
        return await ASYNC.blocking(lambda: self.unsettled(ctx))

    def settle(
        self, call_id: str, ctx: Context, *, done: bool, reason: str | None = None
    ) -> Result:
        """Record what a person found: OK if the action was done, CANCELLED if it was not."""
        settle = functools.partial(decisions.settle, done=done)
        return drive(self._decide(SYNC, "settle", settle, call_id, ctx, reason))

    async def asettle(
        self, call_id: str, ctx: Context, *, done: bool, reason: str | None = None
    ) -> Result:
        return await ASYNC.blocking(lambda: self.settle(call_id, ctx, done=done, reason=reason))

    def purge(self, older_than: timedelta) -> int:
        """Delete the records that ended longer ago than this, and count them.

        Their idempotency keys become free. Waiting, running and unknown calls always stay.
        """
        return self._setup.store.purge(records.now() - older_than.total_seconds())

    async def apurge(self, older_than: timedelta) -> int:
        return await ASYNC.blocking(lambda: self.purge(older_than))

    def _id_under_key(self, name: str, ctx: Context, key: str) -> str | None:
        """The record that holds this caller's idempotency key. It blocks, and logs nothing."""
        record = self._setup.store.by_key(scoped_digest(ctx, name, key))
        return record.id if record else None

    async def _decide(
        self,
        mode: Mode,
        event: str,
        decide: decisions.Decide | None,
        record_id: str,
        ctx: Context,
        reason: str | None,
    ) -> Result:
        return await decision_path(self._setup, mode, event, decide, record_id, ctx, reason)
