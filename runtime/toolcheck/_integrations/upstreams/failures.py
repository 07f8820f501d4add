"""How a request to a server can fail. What matters most is whether the server may have acted."""


class UpstreamError(Exception):
    """Its text is for the operator. It may quote the server, so no model reads it."""


class NotSent(UpstreamError):
    """The server has not acted on the request."""


class Withheld(NotSent):
    """The tool is no longer the one that was pinned."""


class Unanswered(UpstreamError):
    """The request was sent, and the server may have acted on it."""


class TimedOut(Unanswered):
    """The server was silent for too long."""


class ErrorReply(UpstreamError):
    """The server answered with a JSON-RPC error."""

    def __init__(self, code: object, message: str) -> None:
        super().__init__(f"it answered with the error {code}: {message}")
        self.code, self.message = code, message
