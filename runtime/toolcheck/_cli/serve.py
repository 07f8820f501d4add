"""`toolcheck serve`."""

import contextlib
import secrets
import sys
from pathlib import Path

import click

from .._extras import require
from .._project.settings import Project, ProjectError, make_context
from .._values.context import Context
from .options import project_from, project_option, toolbox_of
from .serving import authenticate_of, listen
from .terminal import CannotRun, show


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 picks a free port.",
)
@click.option("--dev", is_flag=True, help="On loopback only, with a link for each demo identity.")
@project_option
def serve_command(host: str, port: int, dev: bool, folder: Path | None) -> None:
    """Run the HTTP service and the review page."""
    project = project_from(folder)
    if not dev and "authenticate" not in project.settings:
        raise CannotRun(
            'nothing says who is calling: set authenticate = "package.module:function" under '
            "[tool.toolcheck], or try the service on this machine with --dev"
        )
    by_token = {
        secrets.token_urlsafe(24): who for who in (_demo_identities(project) if dev else ())
    }
    require("server", "fastapi", "uvicorn")
    import uvicorn

    from .._project.conversation import chat_maker
    from ..server import create_app
    from ..server._dev import LOOPBACK_HOSTS, dev_app, in_url

    if dev and host not in LOOPBACK_HOSTS:
        raise CannotRun(f"--dev listens on loopback alone: {', '.join(LOOPBACK_HOSTS)}")
    box, chat = toolbox_of(project), chat_maker(project)
    with contextlib.closing(box), listen(host, port) as listener:
        port = listener.getsockname()[1]
        if dev:
            app = dev_app(box, by_token, port=port, chat=chat)
        else:
            app = create_app(box, authenticate=authenticate_of(project), chat=chat)
        url = f"http://{in_url(host)}:{port}"
        # An access log would hold sign-in tokens and searches. The audit log is the record.
        config = uvicorn.Config(app, log_level="warning", access_log=False, server_header=False)
        with contextlib.suppress(KeyboardInterrupt):
            for token, person in by_token.items():
                show(f"Sign in as {person.user_id}: {url}/sign-in?token={token}")
            show(f"Serving on {url} (stop with Ctrl-C)")
            sys.stdout.flush()
            uvicorn.Server(config).run([listener])


def _demo_identities(project: Project) -> list[Context]:
    named = project.table("identities")
    tables = {f"[tool.toolcheck.identities.{name}]": values for name, values in named.items()}
    people = []
    for where, values in (tables or {"[tool.toolcheck.context]": project.table("context")}).items():
        if not isinstance(values, dict) or not values.get("user_id"):
            raise ProjectError(f"--dev needs a user_id under {where}")
        people.append(make_context(values, where))
    return people
