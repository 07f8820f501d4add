"""`toolcheck mcp`."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import click

from .._base.extras import require
from .._project.settings import Project
from .options import caller_from, caller_options, project_from, project_option, toolbox_of
from .serving import authenticate_of, listen, run_server
from .terminal import CannotRun, remark


@click.command("mcp")
@click.option("--http", is_flag=True, help="Serve streamable HTTP at /mcp instead of stdio.")
@click.option("--host", help="With --http: the address to listen on.  [default: 127.0.0.1]")
@click.option(
    "--port", type=click.IntRange(0, 65535), help="With --http: 0 picks one.  [default: 8001]"
)
@click.option(
    "--allowed-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="With --http: a further name under which clients reach the server. Repeatable.",
)
@click.option(
    "--resource-metadata",
    metavar="URL",
    help="With --http: your OAuth protected resource metadata, which a 401 then names.",
)
@click.option(
    "--elicit/--no-elicit",
    default=True,
    help="Whether the client may confirm calls. If not, they wait for `toolcheck confirm`.",
)
@caller_options
@project_option
def mcp_command(
    http: bool,
    host: str | None,
    port: int | None,
    allowed_hosts: Sequence[str],
    resource_metadata: str | None,
    elicit: bool,
    assignments: Sequence[str],
    permissions: Sequence[str],
    folder: Path | None,
) -> None:
    """Serve the tools to an MCP client."""
    if http and (assignments or permissions):
        raise click.UsageError("over HTTP the caller comes from authenticate, not from options")
    if not http and (host or port is not None or allowed_hosts):
        raise click.UsageError("--host, --port and --allowed-host need --http")
    if not http and resource_metadata is not None:
        raise click.UsageError("--resource-metadata needs --http")
    require("mcp", "mcp")
    project = project_from(folder)
    with contextlib.suppress(KeyboardInterrupt):
        if http:
            address = (host or "127.0.0.1", 8001 if port is None else port)
            _serve_http(project, address, allowed_hosts, resource_metadata, elicit)
        else:
            _serve_stdio(project, assignments, permissions, elicit)


def _serve_stdio(
    project: Project, assignments: Sequence[str], permissions: Sequence[str], elicit: bool
) -> None:
    import anyio

    from .._integrations.mcp_server import stdio as mcp_stdio
    from .._integrations.upstreams.loop import submit
    from ..mcp import local_server

    caller = caller_from(project, assignments, permissions)
    wire = mcp_stdio.take_standard_streams()
    with contextlib.closing(toolbox_of(project)) as box:
        server = local_server(box, caller, elicit=elicit)
        if "app" in project.settings:
            anyio.run(mcp_stdio.serve, server, wire)
            return
        # No code of an application's can block the servers' own loop, and sharing it saves each
        # call two changes of thread.
        serving = submit(mcp_stdio.serve(server, wire))
        try:
            serving.result()
        finally:
            serving.cancel()


def _serve_http(
    project: Project,
    address: tuple[str, int],
    allowed_hosts: Sequence[str],
    resource_metadata: str | None,
    elicit: bool,
) -> None:
    from starlette.applications import Starlette
    from starlette.routing import Route

    from .._integrations.mcp_server.http import LOOPBACK, HttpApp, challenge

    try:
        challenge(resource_metadata)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--resource-metadata") from None
    if "authenticate" not in project.settings:
        raise CannotRun(
            "over HTTP the application must say who is calling: "
            'set authenticate = "package.module:name" under [tool.toolcheck]'
        )
    host = f"[{address[0]}]" if ":" in address[0] else address[0]
    with contextlib.closing(toolbox_of(project)) as box, listen(*address) as listener:
        hosts = (*LOOPBACK, host, *allowed_hosts)
        server = HttpApp(
            box,
            authenticate_of(project),
            elicit=elicit,
            allowed_hosts=hosts,
            resource_metadata=resource_metadata,
        )
        app = Starlette(routes=[Route("/mcp", server)], lifespan=server.lifespan)
        remark(f"Serving MCP on http://{host}:{listener.getsockname()[1]}/mcp (stop with Ctrl-C)")
        # Clients hold streams open, which must not hold up the exit.
        run_server(app, listener, box, grace_seconds=5)
