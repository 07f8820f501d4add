"""The `[tool.toolcheck]` table of a project's `pyproject.toml`."""

import contextlib
import getpass
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .._base.text.strings import nearest
from .._base.values.context import Context
from .._contracts.loading.load import Folder, load_folder

_TEXTS = ("schemas", "generated", "handlers", "app", "authenticate", "sign_in_url", "types")
_TABLES = ("context", "lint", "diff", "chat", "identities", "upstreams")


class ProjectError(Exception):
    """A command cannot run. The message says why, and what to do."""


@dataclass(frozen=True)
class Project:
    root: Path
    settings: Mapping[str, Any]

    @property
    def schemas(self) -> Path:
        return self.root / str(self.settings.get("schemas", "schemas"))

    @property
    def generated(self) -> Path:
        return self.root / str(self.settings.get("generated", "generated"))

    @property
    def handlers(self) -> Path | None:
        return self.root / self.settings["handlers"] if "handlers" in self.settings else None

    def table(self, name: str, keys: Collection[str] | None = None) -> dict[str, Any]:
        """`[tool.toolcheck.<name>]`. If `keys` are given, any other key is an error."""
        table = dict(self.settings.get(name, {}))
        if keys is not None:
            _check_keys(table, keys, f"tool.toolcheck.{name}")
        return table

    def context(self) -> Context:
        """Who the command line acts as."""
        return make_context(self.table("context"), "[tool.toolcheck.context]")

    def shown(self, path: Path) -> str:
        """A path as the developer knows it: from the project's root."""
        return Path(os.path.relpath(path, self.root)).as_posix()

    def own_part(self, folder: Folder) -> Folder:
        """The folder without the contracts of upstream servers, which need no code."""
        homes = tuple(f"{name}/" for name in self.table("upstreams"))
        own = {
            name: contract
            for name, contract in folder.contracts.items()
            if not (contract._source and contract._source.document.file.startswith(homes))
        }
        return replace(folder, contracts=own)

    def contracts_elsewhere(self) -> list[Path]:
        """With no schemas folder, these show a slip: a pull would leave their guards behind."""
        return [*self.root.glob("*/*/_upstream.json"), *self.root.glob("schemas/*")]

    def load_schemas(self) -> Folder:
        if self.table("upstreams") and not self.schemas.exists():
            fix = "yet: run `toolcheck pull`"
            if found := self.contracts_elsewhere():
                fix = f"but there is {self.shown(found[0])}: correct `schemas` in pyproject.toml"
            raise ProjectError(f"there is no {self.shown(self.schemas)}/ {fix}")
        return load_folder(self.schemas, self.shown(self.schemas))


def make_context(values: Mapping[str, Any], where: str) -> Context:
    try:
        return Context(**values)
    except TypeError as error:
        raise ProjectError(f"{where}: {error}") from None


def find_project(folder: Path | None = None) -> Project:
    """The project in `folder`; without one, the nearest from the working folder upward."""
    start = (folder or Path.cwd()).resolve()
    for root in [start] if folder else [start, *start.parents]:
        settings = settings_in(root / "pyproject.toml")
        if settings is not None:
            _check_settings(settings)
            return Project(root, _with_a_user(settings))
    where = f"in {start}" if folder else "here or above"
    raise ProjectError(
        f"there is no pyproject.toml with [tool.toolcheck] {where}: run `toolcheck init`, "
        "or name the project with --project"
    )


def _with_a_user(settings: Mapping[str, Any]) -> Mapping[str, Any]:
    """A project of upstream servers alone acts as whoever runs it, since approvals need a user."""
    context = settings.get("context", {})
    # After a slip such as `userId`, a stand-in would make calls under a name that nobody meant.
    names_one = any(nearest(key, ["user_id"], cutoff=0.75) for key in context)
    if settings.get("upstreams") and "app" not in settings and not names_one:
        with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
            return {**settings, "context": {"user_id": getpass.getuser(), **context}}
    return settings


def settings_in(path: Path) -> Any:
    """The `[tool.toolcheck]` table of a file, or None. A table that was meant as it is an error."""
    pyproject = read_pyproject(path)
    tables = [*pyproject]
    for parent, members in pyproject.items():
        if isinstance(members, dict) and nearest(parent, ["tool"], cutoff=0.75):
            tables += [f"{parent}.{name}" for name in members]
    for table in tables:
        last = table.rpartition(".")[2]
        if table != "tool.toolcheck" and nearest(last, ["toolcheck"], cutoff=0.88):
            raise ProjectError(f"{path}: [{table}] is not read; did you mean [tool.toolcheck]?")
    return pyproject.get("tool", {}).get("toolcheck")


def read_pyproject(path: Path) -> dict[str, Any]:
    import tomllib  # `validate --schemas` reads no settings

    try:
        return tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
    except UnicodeDecodeError:
        raise ProjectError(f"{path}: the encoding must be UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ProjectError(f"{path}: {error}") from None


def _check_settings(settings: Mapping[str, Any]) -> None:
    _check_keys(settings, _TEXTS + _TABLES, "tool.toolcheck")
    for key, value in settings.items():
        if not isinstance(value, str if key in _TEXTS else dict):
            kind = "a string" if key in _TEXTS else "a table"
            raise ProjectError(f"pyproject.toml: tool.toolcheck.{key} must be {kind}")
    if settings.get("types", "rich") not in ("plain", "rich"):  # what earlier releases read
        raise ProjectError("pyproject.toml: tool.toolcheck.types is no longer a setting: delete it")


def _check_keys(table: Mapping[str, Any], keys: Collection[str], where: str) -> None:
    for key in (key for key in table if key not in keys):
        meant = nearest(key, keys)
        hint = f"did you mean {meant}?" if meant else f"the settings are {', '.join(keys)}"
        raise ProjectError(f"pyproject.toml: {where}.{key} is not a setting; {hint}")
