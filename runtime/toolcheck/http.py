"""The operations of HTTP APIs in a Toolbox. It needs the `http` extra."""

from ._base.extras import require
from ._integrations.upstreams.tools import UpstreamTools
from ._project.upstreams import upstream_tools

require("http", "httpx")

__all__ = ["UpstreamTools", "upstream_tools"]
