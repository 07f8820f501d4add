"""A server together with its pin and its contracts, for use from any thread."""

import atexit
import contextlib
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait

from ...._base.text.messages import say
from ...._base.text.strings import printable
from ...._contracts.contract import Contract
from ..compatibility import incompatibility, unknown_parameters
from ..failures import NotSent
from ..loop import submit
from ..pins import Pin
from ..settings import Upstream, resolved
from .channel import Message
from .supervisor import Supervisor

log = logging.getLogger("toolcheck.upstream")

_CLOSING_SECONDS = 30
# Those that were started, by process: a forked child must leave its parent's servers alone.
_started: dict[int, set["PinnedServer"]] = {}


class PinnedServer:
    """Nothing is started until a call or `start` needs it."""

    def __init__(
        self, upstream: Upstream, pin: Pin, contracts: Mapping[str, Contract], language: str
    ) -> None:
        self.upstream, self.pin, self._language = upstream, pin, language
        #: The contracts that do not fit the pin, each with the cause.
        self.misfits = dict(misfits(upstream, pin, contracts))
        self._names = {
            name.removeprefix(upstream.prefix): name
            for name in contracts
            if name not in self.misfits
        }
        self._supervisors: dict[int, Supervisor] = {}
        self._listeners: set[Callable[[], None]] = set()

    @property
    def withheld(self) -> Mapping[str, str]:
        """The tools that no longer match their pins, as far as is known, by the server's names."""
        supervisor = self._supervisors.get(os.getpid())
        return supervisor.withheld if supervisor else {}

    def supervisor(self) -> Supervisor:
        process = os.getpid()
        if process not in self._supervisors:
            fresh = Supervisor(self.upstream, self._compare, self._announce)
            if self._supervisors.setdefault(process, fresh) is fresh:
                for name, cause in self.misfits.items():
                    log.warning(printable(f"{name} is withheld: {cause}. Run `toolcheck pull`"))
        _started.setdefault(process, set()).add(self)
        return self._supervisors[process]

    def start(self) -> Future[None]:
        """Done once the server is compared with its pin, or has failed to start."""

        async def quietly() -> None:
            with contextlib.suppress(NotSent):  # the supervisor has logged why
                await self.supervisor().ready()

        return submit(quietly())

    def stop(self) -> Future[None]:
        """Running calls get some time to end. A later call starts the server again."""

        async def stop() -> None:
            if supervisor := self._supervisors.get(os.getpid()):
                _started.get(os.getpid(), set()).discard(self)
                await supervisor.close(_CLOSING_SECONDS)

        return submit(stop())

    @contextlib.contextmanager
    def subscribed(self, listener: Callable[[], None]) -> Iterator[None]:
        """`listener` is called, on the upstream loop, whenever other tools are withheld."""
        self._listeners.add(listener)
        try:
            yield
        finally:
            self._listeners.discard(listener)

    def say(self, key: str) -> str:
        return say(key, self._language, server=self.upstream.name)

    def without_secrets(self, text: str) -> str:
        with contextlib.suppress(NotSent):
            return resolved(self.upstream)[1].text(text)
        return text

    def _compare(self, live: Mapping[str, Message]) -> dict[str, str]:
        causes = {
            tool: incompatibility(name, self.pin.tools[tool], live.get(tool))
            for tool, name in self._names.items()
        }
        return {tool: cause for tool, cause in causes.items() if cause}

    def _announce(self) -> None:
        for listener in list(self._listeners):
            listener()


def misfits(
    upstream: Upstream, pin: Pin, contracts: Mapping[str, Contract]
) -> Iterator[tuple[str, str]]:
    """Each contract that cannot be served with this pin, and why."""
    for name, contract in contracts.items():
        tool = name.removeprefix(upstream.prefix)
        if not name.startswith(upstream.prefix) or tool not in pin.tools:
            meant = max((other for other in pin.tools if name.endswith(other)), key=len, default="")
            hint = f"; is it to be named {upstream.prefix}{meant}?" if meant else ""
            yield name, f"the pin of {upstream.name} has no such tool{hint}"
        elif tool in pin.no_longer_read and contract.risk == "read":
            yield name, "its risk is read, and the server no longer calls it read-only"
        elif unknown := unknown_parameters(contract, pin.tools[tool]):
            yield name, f"the contract has {', '.join(unknown)}, which the server does not take"


def stop_all(servers: list[PinnedServer]) -> None:
    wait([server.stop() for server in servers])


@atexit.register
def _stop_at_exit() -> None:
    stop_all(list(_started.get(os.getpid(), ())))
