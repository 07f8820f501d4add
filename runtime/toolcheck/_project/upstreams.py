"""A project's servers, and adding their tools to its Toolbox."""

from typing import Any

from .._contracts.loading.load import Folder
from .._guard.toolbox import Toolbox
from .._integrations.upstreams.settings import Upstream, read_upstreams
from .._integrations.upstreams.tools import build_tools, servers_of
from .settings import Project, ProjectError


def upstreams_of(project: Project) -> dict[str, Upstream]:
    return read_upstreams(project.table("upstreams"), project.root)


def with_upstreams(box: Toolbox[Any] | None, project: Project, folder: Folder) -> Toolbox[Any]:
    """The application with each server that it does not serve itself; or those servers alone."""
    own = dict(box.tools) if box else {}
    served = {server.upstream.name for server in servers_of(own.values())}
    others = [upstream for name, upstream in upstreams_of(project).items() if name not in served]
    tools = build_tools(others, folder, language=box.language if box else "en")
    if clashing := [tool.name for tool in tools if tool.name in own]:
        raise ProjectError(
            f"the application and an upstream server both have {', '.join(clashing)}: "
            "give the server a prefix, or exclude the tool"
        )
    if box is None:
        return Toolbox(tools)
    return box.replace([*own.values(), *tools]) if tools else box
