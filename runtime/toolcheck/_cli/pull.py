"""`toolcheck pull`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from .._contracts.loading.load import load_files
from .._integrations.upstreams.failures import UpstreamError
from .._integrations.upstreams.loop import submit
from .._integrations.upstreams.openapi.pulling import plan_api_pull
from .._integrations.upstreams.pulling import Planner, Pull, fetch
from .._integrations.upstreams.settings import chosen
from .._integrations.upstreams.tools import homes_of
from .._project.upstreams import upstreams_of
from .findings import findings_format_option, show_findings
from .options import project_from, project_option
from .terminal import CannotRun, remark, show


@click.command("pull")
@click.argument("names", nargs=-1, metavar="[SERVER]...")
@click.option("--check", is_flag=True, help="Write nothing, and fail if anything would change.")
@findings_format_option
@project_option
def pull_command(names: Sequence[str], check: bool, output: str, folder: Path | None) -> None:
    """Pin the tools of MCP servers and HTTP APIs, and write a contract for each new one."""
    project = project_from(folder)
    upstreams = chosen(upstreams_of(project), names)
    if not upstreams:
        raise CannotRun(
            "there is no server to pull: add [tool.toolcheck.upstreams.NAME] to pyproject.toml, "
            "with its command, url or base_url"
        )
    is_first = not (project.schemas.exists() or project.contracts_elsewhere())
    schemas = load_files({}, "") if is_first else project.load_schemas()
    homes, status = homes_of(schemas), 0
    tell = show if output == "text" else remark
    lists = {server.name: submit(fetch(server)) for server in upstreams if not server.base_url}
    for upstream in upstreams:
        if upstream.base_url and not upstream.openapi:
            tell(f"{upstream.name}: it names no openapi document, so there is nothing to pull")
            continue
        try:
            if upstream.base_url:
                pull = plan_api_pull(upstream, schemas, homes)
            else:
                pull = Planner(upstream, schemas, homes).plan(lists[upstream.name].result())
        except UpstreamError as error:
            remark(f"error: cannot pull {upstream.name}: {error}")
            status = 2
            continue
        homes |= pull.homes
        shown = [replace(f, file=project.shown(project.schemas / f.file)) for f in pull.findings]
        show_findings(shown, output, project.root)
        for file, text in pull.files.items():
            if not check:
                _write(project.schemas / file, text)
            tell(f"{'would write' if check else 'wrote'} {project.shown(project.schemas / file)}")
        tell(f"{upstream.name}: {pull.tool_count} tool(s), {_verdict(pull, check)}")
        status = max(status, pull.is_blocked or (check and bool(pull.files)))
    raise SystemExit(int(status))


def _verdict(pull: Pull, check: bool) -> str:
    if pull.files and check:
        return "which differ from the pin: run `toolcheck pull`"
    if pull.is_blocked:
        return "not all of which can be served"
    return "pinned: review the files above" if pull.files else "as pinned"


def _write(path: Path, text: str) -> None:
    """Whole or not at all, since half a file would stop the folder from loading."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.tmp")
    unfinished.write_bytes(text.encode())
    os.replace(unfinished, path)
