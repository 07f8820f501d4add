"""The operations of HTTP APIs in a Toolbox. It needs the `http` extra."""

from ._base.extras import require

require("http", "httpx")
