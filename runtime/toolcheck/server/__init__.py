"""The HTTP service and the review page, as one ASGI app. It needs the `server` extra."""

from .._base.extras import require

require("server", "fastapi")

from .._integrations.identity import Authenticate  # noqa: E402
from ._app import create_app  # noqa: E402

__all__ = ["Authenticate", "create_app"]
