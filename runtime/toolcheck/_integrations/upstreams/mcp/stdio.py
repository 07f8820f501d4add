"""A server as a child process, which ends with us however we end."""

import asyncio
import contextlib
import logging
import os
import shutil
import signal
import subprocess
from collections import deque
from typing import Any

from ...._base.text.strings import printable, shorten
from ..failures import NotSent
from ..secrets import Secrets
from ..settings import Upstream
from .channel import MAX_MESSAGE_BYTES, TOO_LARGE, Listener, Message, encoded

log = logging.getLogger("toolcheck.upstream")

_GRACE_SECONDS = 1
# What a child wrote just before it exited may arrive this much later.
_DRAIN_SECONDS = 0.25
_MAX_LOG_LINE_BYTES = 1 << 20
# This shell leads the server's process group, which includes whatever a launcher such as npx has
# started. It waits for its input to close, which happens even when we are killed, and then stops
# the whole group.
_WATCHDOG = (
    f"trap '' TERM HUP; read _; sleep {_GRACE_SECONDS}; kill -TERM 0; "
    f"sleep {_GRACE_SECONDS}; kill -KILL 0"
)


class StdioChannel(asyncio.SubprocessProtocol):
    def __init__(self, upstream: Upstream, secrets: Secrets, listener: Listener) -> None:
        self._upstream, self._secrets, self._listener = upstream, secrets, listener
        self.is_open = False
        self._process: Any = None
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._exited = asyncio.Event()
        self._unfinished = {1: bytearray(), 2: bytearray()}
        self._recent_log: deque[str] = deque(maxlen=5)

    async def open(self) -> None:
        upstream, group = self._upstream, dict[str, Any]()
        if not upstream.cwd.is_dir():
            raise NotSent(f"its cwd, {upstream.cwd}, is not a folder")
        program, *arguments = upstream.command
        place = os.path.join(upstream.cwd, program) if os.path.dirname(program) else program
        if not (found := shutil.which(place, path=upstream.env.get("PATH"))):
            raise NotSent(f"there is no program {program} that can be run: give its full path")
        try:
            if os.name == "posix":
                self._watchdog = _start_watchdog()
                group = {"process_group": self._watchdog.pid}
            await asyncio.get_running_loop().subprocess_exec(
                lambda: self, found, *arguments, env=upstream.env, cwd=upstream.cwd, **group
            )
        except OSError as error:
            raise NotSent(f"{program} cannot be run: {error.strerror}") from None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._process, self.is_open = transport, True

    def send(self, message: Message) -> None:
        pipe = self._process.get_pipe_transport(0)
        if self.is_open and not pipe.is_closing():
            pipe.write(encoded(message) + b"\n")
        # A write that fails closes the pipe at once, before the line is whole.
        if not self.is_open or pipe.is_closing():
            self._wind_down()
            raise NotSent(self._cause())

    def forget(self, request_id: int) -> None:
        """An answer that still comes is dropped by the listener."""

    def cannot_call(self, tool: Message) -> None:
        """A pipe has no headers, so any call fits."""

    async def hear_notifications(self) -> None:
        await asyncio.Event().wait()  # they come on the one pipe, for as long as it lasts

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        unfinished = self._unfinished[fd]
        unfinished += data
        if b"\n" in data:
            *lines, self._unfinished[fd] = unfinished.split(b"\n")
            for line in filter(bytearray.strip, lines):
                if fd == 2 or not self._listener.receive(bytes(line)):
                    self._note(line)
        elif len(unfinished) > (MAX_MESSAGE_BYTES if fd == 1 else _MAX_LOG_LINE_BYTES):
            unfinished.clear()
            if fd == 1:
                self.is_open = False
                self._listener.lose(TOO_LARGE)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._wind_down()
        elif fd == 2 and self._unfinished[2].strip():
            self._note(self._unfinished[2])

    def process_exited(self) -> None:
        self._exited.set()
        self._wind_down()

    def connection_lost(self, exc: Exception | None) -> None:
        self._report_loss()

    async def close(self) -> None:
        self.is_open = False
        process, watchdog = self._process, self._watchdog
        try:
            if process:
                process.get_pipe_transport(0).close()
                if not await self._exits():
                    self._signal(signal.SIGTERM)
                    await self._exits()
        finally:
            if watchdog:
                self._signal(signal.SIGKILL)
                self._watchdog = None
                watchdog.communicate()
            if process:
                await self._exits()
                process.close()

    def _signal(self, number: int) -> None:
        # The watchdog is reaped last, so until then no other group can have this id.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if self._watchdog:
                os.killpg(self._watchdog.pid, number)
            else:
                self._process.terminate()

    async def _exits(self) -> bool:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._exited.wait(), _GRACE_SECONDS)
        return self._exited.is_set()

    def _wind_down(self) -> None:
        if self.is_open:
            self.is_open = False
            asyncio.get_running_loop().call_later(_DRAIN_SECONDS, self._report_loss)

    def _report_loss(self) -> None:
        self._listener.lose(self._cause())

    def _cause(self) -> str:
        status = self._process.get_returncode()
        if status is None:
            cause = "it closed its input or output"
        else:
            cause = f"it ended with {f'signal {-status}' if status < 0 else f'status {status}'}"
        if self._recent_log:
            cause += f", after saying: {' | '.join(self._recent_log)}"
        return cause

    def _note(self, line: bytearray) -> None:
        text = self._secrets.text(line.decode(errors="replace").strip())
        self._recent_log.append(printable(shorten(text, 300)))
        log.info("%s: %s", self._upstream.name, printable(shorten(text, 10_000)))


def _start_watchdog() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={"PATH": os.pathsep.join([os.defpath, os.environ.get("PATH", "")])},
        process_group=0,
    )
