"""A project's servers, and adding their tools to its Toolbox."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .._base.text.messages import Language
from .._contracts.loading.load import Folder
from .._guard.toolbox import Toolbox
from .._integrations.upstreams.settings import Upstream, chosen, read_upstreams
from .._integrations.upstreams.tools import UpstreamTools, build_tools, upstreams_in
from .settings import Project, ProjectError, find_project


def upstreams_of(project: Project) -> dict[str, Upstream]:
    return read_upstreams(project.table("upstreams"), project.root)


def upstream_tools(
    *servers: str,
    project: str | os.PathLike[str] | None = None,
    rules: Mapping[str, Callable[..., Any]] | None = None,
    conditions: Mapping[str, Callable[..., Any]] | None = None,
    previews: Mapping[str, Callable[..., Any]] | None = None,
    language: Language = "en",
) -> UpstreamTools:
    """The tools of these MCP servers and HTTP APIs, or of all, for any Toolbox.

    A server starts with its first call. Raises `ContractError` for faulty settings or contracts,
    and for a function that is missing or that no contract names.

    Args:
        project: The folder of `pyproject.toml`. By default, the nearest from the working folder.
        rules: The rules that the contracts name, by name. Arguments reach them as a dict.
        conditions: Likewise, for `confirm_when` and `review_when`.
        previews: By the name of the contract.
        language: Of the messages about a server's failures.
    """
    found = find_project(None if project is None else Path(project))
    return build_tools(
        chosen(upstreams_of(found), servers),
        found.load_schemas(),
        rules=rules,
        conditions=conditions,
        previews=previews,
        language=language,
    )


def with_upstreams(box: Toolbox[Any] | None, project: Project, folder: Folder) -> Toolbox[Any]:
    """The application with each server that it does not serve itself; or those servers alone."""
    own = dict(box.tools) if box else {}
    served = {server.upstream.name for server in upstreams_in(own.values())}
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
