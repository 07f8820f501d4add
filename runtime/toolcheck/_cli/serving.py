"""What the two commands that serve HTTP share."""

import signal
import socket
from typing import Any

from .._guard.toolbox import Toolbox
from .._integrations.identity import Authenticate
from .._project.settings import Project, ProjectError
from .terminal import CannotRun


def authenticate_of(project: Project) -> Authenticate:
    from .._project.application import import_setting

    authenticate: Authenticate = import_setting(project, "authenticate")
    if not callable(authenticate):
        raise ProjectError(f"{project.settings['authenticate']} is not a function")
    return authenticate


def listen(host: str, port: int) -> socket.socket:
    """Bound before anything is printed, so that every link is true and works at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise CannotRun(f"cannot listen on {host}, port {port}: {cause}") from error
    # asyncio does this only for sockets of its own. Without it, each response waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_server(app: Any, listener: socket.socket, box: Toolbox[Any], grace_seconds: int) -> None:
    """Serve until Ctrl-C or SIGTERM, and then raise KeyboardInterrupt.

    Open requests get `grace_seconds` to end, so that a stalled client cannot keep the process up.
    """
    import uvicorn

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            await super().shutdown(sockets)
            await box.aclose()  # async writes can only finish while the event loop still runs

    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,  # it would hold sign-in tokens and searches; the audit log is the record
        server_header=False,
        timeout_graceful_shutdown=grace_seconds,
    )
    # uvicorn raises the signal again once it has stopped, and SIGTERM would then kill the process.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    Server(config).run([listener])
