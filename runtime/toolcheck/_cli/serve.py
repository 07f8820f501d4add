"""`toolcheck serve`."""

import contextlib
import math
import secrets
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from .._base.extras import require
from .._base.values.context import Context
from .._project.settings import Project, ProjectError, make_context
from .options import project_from, project_option, toolbox_of
from .serving import authenticate_of, listen, run_server
from .terminal import CannotRun, remark, show, show_json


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
@click.option("--store", metavar="PLACE", help="Use this database URL or file as the store.")
@click.option(
    "--audit",
    multiple=True,
    metavar="PLACE",
    help="Log to this database URL or file instead; - is standard output. Repeatable.",
)
@click.option("--openapi", is_flag=True, help="Print the OpenAPI document of every tool, and stop.")
@project_option
def serve_command(
    host: str,
    port: int,
    dev: bool,
    store: str | None,
    audit: Sequence[str],
    openapi: bool,
    folder: Path | None,
) -> None:
    """Run the HTTP service and the review page."""
    project = project_from(folder)
    if openapi:
        _show_openapi(project)
        return
    if not dev and "authenticate" not in project.settings:
        raise CannotRun(
            'nothing says who is calling: set authenticate = "package.module:function" under '
            "[tool.toolcheck], or try the service on this machine with --dev"
        )
    by_token = {
        secrets.token_urlsafe(24): who for who in (_demo_identities(project) if dev else ())
    }
    require("server", "fastapi", "uvicorn")
    from .._project.application import load_toolbox
    from ..server import create_app
    from ..server._dev import LOOPBACK_HOSTS, dev_app, in_url
    from .chat_model import chat_maker

    if dev and host not in LOOPBACK_HOSTS:
        raise CannotRun(f"--dev listens on loopback alone: {', '.join(LOOPBACK_HOSTS)}")
    changes = _places(store, audit)
    # Unlike the other commands, this leaves standard output to an application that logs there.
    own, chat = load_toolbox(project), chat_maker(project)
    try:
        box = own.replace(**changes)
    except ValueError as error:
        raise CannotRun(str(error)) from None
    if store:
        own.close()  # or its webhook would go on looking into the store that it named
    tell = remark if "-" in audit else show
    with own, box, listen(host, port) as listener:
        port = listener.getsockname()[1]
        if dev:
            app = dev_app(box, by_token, port=port, chat=chat)
        else:
            app = create_app(
                box,
                authenticate=authenticate_of(project),
                chat=chat,
                sign_in_url=project.settings.get("sign_in_url"),
            )
        url = f"http://{in_url(host)}:{port}"
        with contextlib.suppress(KeyboardInterrupt):
            for token, person in by_token.items():
                tell(f"Sign in as {person.user_id}: {url}/sign-in?token={token}")
            tell(f"Serving on {url} (stop with Ctrl-C)")
            sys.stdout.flush()
            grace = box.close_within
            run_server(app, listener, box, math.ceil(grace.total_seconds()))


def _show_openapi(project: Project) -> None:
    from ..server import create_app

    show_json(create_app(toolbox_of(project), authenticate=lambda _: None).openapi())


def _places(store: str | None, audit: Sequence[str]) -> dict[str, Any]:
    """The Toolbox's options. Paths are taken from here, before the project becomes the folder."""

    def place(given: str) -> str | Path:
        return given if "://" in given else Path(given).absolute()

    logs = [sys.stdout if given == "-" else place(given) for given in audit]
    return {name: to for name, to in (("store", store and place(store)), ("audit", logs)) if to}


def _demo_identities(project: Project) -> list[Context]:
    named = project.table("identities")
    tables = {f"[tool.toolcheck.identities.{name}]": values for name, values in named.items()}
    people = []
    for where, values in (tables or {"[tool.toolcheck.context]": project.table("context")}).items():
        if not isinstance(values, dict) or not values.get("user_id"):
            raise ProjectError(f"--dev needs a user_id under {where}")
        people.append(make_context(values, where))
    return people
