"""Asking an OpenAI-compatible endpoint, and finding the server's own cause when that fails."""

from collections.abc import Generator, Iterator
from typing import Any

import openai

from .._base.text.strings import printable, shorten
from .framing import documents_in
from .joining import cause_in
from .wire import get, has, listed

_CAUSE_CHARACTERS = 500
_SHORTEST_KEY = 6  # anything shorter is a placeholder, and would be found in ordinary words


class RequestFailed(Exception):
    """`what` happened at the endpoint, and `cause` is what the server said about it."""

    def __init__(self, what: str, cause: Any = None, status: int | None = None) -> None:
        super().__init__(what)
        self.what, self.cause, self.status = what, cause, status

    def line(self, client: openai.OpenAI, advice: str = "") -> str:
        """One line for a person. A server may quote the key or the password: they are masked."""
        try:
            cause = cause_in(self.cause)
        except RecursionError:
            cause = ""
        for secret in (client.api_key, client.base_url.password):
            cause = cause.replace(secret, "***") if len(secret) >= _SHORTEST_KEY else cause
        cause = shorten(" ".join(cause.split()), _CAUSE_CHARACTERS)
        what = self.what.format(client.base_url.copy_with(userinfo=b"", query=None))
        return printable(": ".join(filter(None, (what, advice, cause))))


def chunks_of(client: openai.OpenAI, request: dict[str, Any]) -> Generator[Any, None, None]:
    """The chunks of the answer, or a whole completion as the only one. Raises `RequestFailed`."""
    try:
        with client.chat.completions.with_streaming_response.create(**request) as response:
            yield from _completion_chunks(documents_in(response.iter_bytes()))
    except RequestFailed:
        raise
    except openai.APIStatusError as error:
        status = error.status_code
        raise RequestFailed(f"{{}} answered {status}", error.body, status) from error
    except openai.APIConnectionError as error:
        cause = str(error.__cause__ or "") or error.message
        raise RequestFailed("cannot reach {}", cause) from error
    except openai.APIError as error:
        raise RequestFailed("{} reported an error", error.body or error.message) from error
    # While it reads a body, the SDK lets the errors of its HTTP library and of `json` through.
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise RequestFailed("the exchange with {} failed", cause) from error


def _completion_chunks(documents: Iterator[Any]) -> Iterator[Any]:
    """Servers also report failures under the status 200, in documents of any shape."""
    has_message = has_ended = False
    other = None
    for document in documents:
        if get(document, "error") or get(document, "object") == "error":
            raise RequestFailed("{} reported an error", document)
        choices = listed(get(document, "choices"))
        if any(get(c, "message", "delta", "finish_reason", "error") is not None for c in choices):
            has_message, other = True, None
            has_ended |= any(get(choice, "finish_reason") for choice in choices)
            yield document
        elif not (has_message and has(document, "choices")):
            other = document
    if not has_message:
        raise RequestFailed("{} did not answer with a chat completion", other)
    if other and not has_ended:
        raise RequestFailed("{} broke off its answer", other)
