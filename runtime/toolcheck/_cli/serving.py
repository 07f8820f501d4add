"""What the two commands that serve HTTP share."""

import socket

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
