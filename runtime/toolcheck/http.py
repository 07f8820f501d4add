"""The operations of HTTP APIs in a Toolbox. It needs the `http` extra."""

from ._base.extras import require
from ._integrations.upstreams.tools import UpstreamTools
from ._project.upstreams import upstream_tools

require("http", "httpx2")

__all__ = ["UpstreamTools", "upstream_tools"]
