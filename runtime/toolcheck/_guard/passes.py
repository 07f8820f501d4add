"""One pass of a call through the guard: how it waits, and the scope that its functions run in."""

from time import perf_counter
from typing import Any

from .._base.values.context import CallContext
from .call import Call, Checked
from .execution.modes import Function, Mode, change_thread
from .execution.watch import Watch
from .setup import Setup


class Pass:
    """What lasts from the first rule to the end of the handler. None of it is judged."""

    __slots__ = (
        "_bound",
        "began",
        "call",
        "candidate",
        "ctx",
        "has_spoken",
        "is_on_caller",
        "mode",
        "scope",
        "setup",
        "watch",
    )

    def __init__(self, setup: Setup, call: Call, mode: Mode, watch: Watch | None = None) -> None:
        self.setup = setup
        self.call = call
        self.mode = mode
        self.watch = watch
        self.began = perf_counter()
        #: The pass runs on the thread of a sync caller, which could not leave at a time limit.
        self.is_on_caller = False
        #: The line that ends the call is written, or is the claim's to write.
        self.has_spoken = False
        #: What the candidate contracts would do instead, for that line.
        self.candidate: dict[str, Any] | None = None
        #: The host's context manager, while the pass is inside it.
        self.scope: Any = None
        self._bound: Any = None
        #: What the functions get. It is None until `enter_scope`, if there is a scope to enter.
        self.ctx: CallContext[Any] | None = None
        if call.deps is not None:
            self.ctx = CallContext(call.caller, call.deps, call.trace_id)
        elif setup.options.scope is None:
            self.ctx = CallContext(call.caller, setup.options.deps, call.trace_id)

    async def enter_scope(self, checked: Checked) -> CallContext[Any]:
        """Enter the host's scope, which gives `ctx` its `deps`."""
        assert self.setup.options.scope is not None
        if checked.tool.seconds:
            await self.free_the_caller()  # a sync scope must stay on one thread
        scope: Any = self.setup.options.scope(self.call.caller)
        if hasattr(scope, "__aenter__"):
            deps = await self.mode.wait(scope.__aenter__())
        elif hasattr(scope, "__enter__"):
            deps = scope.__enter__()
        else:
            raise TypeError("scope must return a context manager; is @contextmanager missing?")
        self.scope, self.ctx = scope, CallContext(self.call.caller, deps, self.call.trace_id)
        return self.ctx

    def bound(self, checked: Checked) -> Any:
        """Arguments for one function, which no other function can have changed."""
        if self._bound is None or not checked.tool.binds_immutably:
            self._bound = checked.tool.bind(checked.arguments)
        return self._bound

    async def ask(self, function: Function, checked: Checked) -> Any:
        """What a condition or a preview says of the call."""
        ctx = self.ctx or await self.enter_scope(checked)
        if self.watch:
            self.watch.check()
        return await self.mode.run(function, self.bound(checked), ctx)

    async def leave_scope(self, error: BaseException | None = None) -> None:
        """Commit, or with `error` roll back. A scope cannot swallow the error."""
        if self.scope is None:
            return
        scope, self.scope = self.scope, None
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
