"""Telling another system that a call needs a person, or what became of it."""

import base64
import contextlib
import functools
import hashlib
import json
import ssl
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from ._base.extras import require

require("webhooks", "standardwebhooks", "httpx")

import httpx  # noqa: E402
import standardwebhooks  # noqa: E402

__all__ = ["Webhook"]

_TIMEOUT_SECONDS = 15


class Webhook:
    """For `Toolbox(notify=...)`: posts masked messages, signed as Standard Webhooks describes.

    A message goes out when a call starts to wait, is decided, expires or gets an unknown outcome.
    It is stored with that change, and is sent again until the receiver answers with a 2xx status.

    Args:
        url: The receiver.
        secret: `whsec_`, followed by a random key of 24 to 64 bytes in base64.
        page_url: Where people reach the review page. A message's `link` leads to its call there.
            Without it, the link is only a path.
    """

    def __init__(self, url: str, secret: str, *, page_url: str | None = None) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("a webhook's url must start with https:// or http://")
        self._signer = standardwebhooks.Webhook(_key_in(secret))
        self._url, self._page_url = url, (page_url or "").rstrip("/")
        self._receiver = hashlib.sha256(url.encode()).hexdigest()

    @functools.cached_property
    def _tls(self) -> ssl.SSLContext:
        """Kept, because reading the trusted certificates takes far longer than a message."""
        return httpx.create_ssl_context()

    def _body(self, kind: str, call: dict[str, Any]) -> str:
        data = {**call, "link": f"{self._page_url}/calls/{call['id']}"}
        return json.dumps({"type": kind, "timestamp": datetime.now(UTC).isoformat(), "data": data})

    def _send(self, message_id: str, body: str) -> tuple[int, float]:
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }
        try:
            with httpx.stream(
                "POST",
                self._url,
                content=body,
                headers=headers,
                timeout=_TIMEOUT_SECONDS,
                verify=self._tls,
            ) as response:
                return response.status_code, _seconds_in(response.headers.get("retry-after", ""))
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # Only the error's name, since its text repeats the URL, which may hold a token.
            raise ConnectionError(type(error).__name__) from None


def _key_in(secret: str) -> bytes:
    """The library would make a key of nearly any text, such as a placeholder or a public key."""
    with contextlib.suppress(ValueError):
        prefix, encoded = secret.strip().split("_")
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        if prefix == "whsec" and 24 <= len(key) <= 64:
            return key
    raise ValueError("a webhook's secret must be whsec_ and then 24 to 64 bytes in base64")


def _seconds_in(retry_after: str) -> float:
    """The header holds either seconds or a date. Anything else counts as 0."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        date = parsedate_to_datetime(retry_after).replace(tzinfo=UTC)  # HTTP dates are in GMT
    except (ValueError, OverflowError):
        return 0
    return max(0, (date - datetime.now(UTC)).total_seconds())
