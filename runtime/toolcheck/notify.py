"""Telling another system that a call needs a person, or what became of it."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

from ._base.extras import require

require("webhooks", "standardwebhooks", "httpx")

import httpx  # noqa: E402
import standardwebhooks  # noqa: E402
from standardwebhooks.webhooks import EmptyWebhookSecretError  # type: ignore[attr-defined,unused-ignore]  # noqa: E402

__all__ = ["Webhook"]

_TIMEOUT_SECONDS = 10


class Webhook:
    """For `Toolbox(notify=...)`: posts masked messages, signed as Standard Webhooks describes.

    A message goes out when a call starts to wait, is decided, expires or gets an unknown outcome.
    It is stored with that change, and is sent again until the receiver answers with a 2xx status.

    Args:
        url: The receiver.
        secret: `whsec_`, followed by the key in base64.
        page_url: Where people reach the review page. A message's `link` leads to its call there.
            Without it, the link is only a path.
    """

    def __init__(self, url: str, secret: str, *, page_url: str | None = None) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("a webhook's url must start with https:// or http://")
        try:
            self._signer = standardwebhooks.Webhook(secret)
        except (ValueError, EmptyWebhookSecretError):
            raise ValueError("a webhook's secret must be whsec_ and a key in base64") from None
        self._url, self._page_url = url, (page_url or "").rstrip("/")
        self._receiver = hashlib.sha256(url.encode()).hexdigest()

    def _body(self, kind: str, call: dict[str, Any]) -> str:
        data = {**call, "link": f"{self._page_url}/calls/{call['id']}"}
        return json.dumps({"type": kind, "timestamp": datetime.now(UTC).isoformat(), "data": data})

    def _send(self, message_id: str, body: str) -> None:
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }
        # The errors of httpx repeat the URL, which may hold a token.
        try:
            with httpx.stream(
                "POST", self._url, content=body, headers=headers, timeout=_TIMEOUT_SECONDS
            ) as response:
                status = response.status_code
        except httpx.HTTPError as error:
            raise ConnectionError(type(error).__name__) from None
        if not 200 <= status < 300:
            raise ConnectionError(f"the receiver answered {status}")
