"""One pass of a call through the guard: how it waits, and the scope that its functions run in."""

from time import perf_counter
from typing import Any

from .._values.context import CallContext
from .call import UNSET, Call, Checked
from .execution import Function, Mode, change_thread
from .setup import Setup
from .watch import Watch


class Pass:
    """What lasts from the first rule to the end of the handler. None of it is judged."""

    #: The pass runs on the thread of a sync caller, which could not leave at a time limit.
    is_on_caller = False
    #: The line that ends the call is written, or is the claim's to write.
    has_spoken = False
    #: What the candidate contracts would do instead, for that line.
    candidate: dict[str, Any] | None = None
    _ctx: CallContext[Any] | None = None
    _scope: Any = None

    def __init__(self, setup: Setup, call: Call, mode: Mode, watch: Watch | None = None) -> None:
        self.setup, self.call, self.mode, self.watch = setup, call, mode, watch
        self.began = perf_counter()

    @property
    def has_scope(self) -> bool:
        return self._scope is not None

    async def context(self, checked: Checked) -> CallContext[Any]:
        """What this pass's functions get as `ctx`. The first use enters the host's scope."""
        if self._ctx is None:
            call, options = self.call, self.setup.options
            if call.deps is not UNSET:
                deps = call.deps
            elif options.scope is None:
                deps = options.deps
            else:
                if checked.tool.contract.timeout_seconds:
                    await self.free_the_caller()  # a sync scope must stay on one thread
                deps = await self._enter(options.scope(call.caller))
            self._ctx = CallContext(call.caller, deps, call.trace_id)
        return self._ctx

    async def run(self, function: Function, checked: Checked, ctx: CallContext[Any]) -> Any:
        """Call one of the tool's functions, with arguments that no other function has touched."""
        if self.watch:
            self.watch.check()
        return await self.mode.run(function, checked.tool.bind(checked.arguments), ctx)

    async def leave_scope(self, error: BaseException | None = None) -> None:
        """Commit, or with `error` roll back. A scope cannot swallow the error."""
        if self._scope is None:
            return
        scope, self._scope = self._scope, None
        cause = (type(error), error, error.__traceback__) if error else (None, None, None)
        if hasattr(scope, "__aexit__"):
            await self.mode.wait(scope.__aexit__(*cause))
        else:
            scope.__exit__(*cause)

    def take_last_word(self) -> None:
        """Raises `CallerLeft` if the call has already been put on record as stopped."""
        if self.watch:
            self.watch.record()

    async def start_clock(self, seconds: float) -> None:
        """Tell whoever waits that the handler starts, and how long it may take."""
        await self.free_the_caller()
        assert self.watch is not None
        self.watch.time_limit.set_result(seconds)

    async def free_the_caller(self) -> None:
        """Go on on a thread of the pool, so that a sync caller can stop waiting."""
        if self.is_on_caller:
            self.is_on_caller = False
            await change_thread()

    async def _enter(self, scope: Any) -> Any:
        if hasattr(scope, "__aenter__"):
            deps = await self.mode.wait(scope.__aenter__())
        elif hasattr(scope, "__enter__"):
            deps = scope.__enter__()
        else:
            raise TypeError("scope must return a context manager; is @contextmanager missing?")
        self._scope = scope
        return deps
