"""Importing a project's application, and never by an old contract."""

import importlib
import inspect
import logging
import operator
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._base.text.strings import printable
from .._contracts.contract import Contract, without_checks
from .._contracts.loading.faults import ContractError
from .._contracts.loading.load import Folder
from .._dev.codegen.drift import stale_modules
from .._dev.codegen.header import our_files
from .._guard.setup import joining_later
from .._guard.toolbox import Toolbox
from .settings import Project, ProjectError

log = logging.getLogger("toolcheck")


class StaleError(ProjectError):
    """The generated package was made from other contracts."""


def import_path(package: Path) -> tuple[Path, str]:
    """The folder that must be on `sys.path` for a package, and the package's dotted name."""
    top = package
    while (top.parent / "__init__.py").is_file():
        top = top.parent
    return top.parent, ".".join(package.relative_to(top.parent).parts)


def import_setting(project: Project, setting: str) -> Any:
    """The object that a setting such as `app = "shop.app:toolbox"` names."""
    reference = project.settings.get(setting, "")
    module, _, attribute = reference.partition(":")
    if not (module and attribute):
        found = f", not {reference!r}" if reference else ""
        raise ProjectError(f'set {setting} = "package.module:name" under [tool.toolcheck]{found}')
    return import_reference(project, reference)


def import_reference(project: Project, reference: str, more_roots: Sequence[Path] = ()) -> Any:
    """The object that `package.module:name` names, imported from the project or `more_roots`."""
    module, _, attribute = reference.partition(":")
    if not (module and attribute):
        raise ProjectError(f"write {reference} as package.module:name")
    packages = [project.generated, *filter(None, [project.handlers])]
    roots = [project.root, *(import_path(package)[0] for package in packages), *more_roots]
    sys.path[:0] = [str(root) for root in dict.fromkeys(roots) if str(root) not in sys.path]
    try:
        return operator.attrgetter(attribute)(importlib.import_module(module))
    except ContractError:
        raise
    except Exception as error:
        raise _broken(reference, error) from error


def load_toolbox(project: Project) -> Toolbox[Any]:
    """`app`, with the tools of the upstream servers.

    The project's root becomes the working folder, which anchors `.toolcheck/`.
    """
    folder = project.load_schemas()
    if not project.table("upstreams"):
        return _load_app(project, folder)
    from .upstreams import with_upstreams

    os.chdir(project.root)
    own = project.own_part(folder).contracts
    if own and "app" not in project.settings:
        homes = (project.shown(project.schemas / name) for name in project.table("upstreams"))
        advice = f"move each contract into {' or '.join(homes)}, or set `app`"
        log.warning(printable(f"nothing serves {', '.join(own)}: {advice}"))
    # Their own checks are verified once they have joined, since they may need the application.
    later = tuple(without_checks(c) for name, c in folder.contracts.items() if name not in own)
    token = joining_later.set(later)
    try:
        box = _load_app(project, folder) if "app" in project.settings else None
    finally:
        joining_later.reset(token)
    return with_upstreams(box, project, folder)


def _load_app(project: Project, folder: Folder) -> Toolbox[Any]:
    own = project.own_part(folder).contracts
    package = project.shown(project.generated)
    # An application of untyped tools has no generated package, and needs none.
    is_typed = "generated" in project.settings or our_files(project.generated)
    if is_typed and (stale := stale_modules(project.generated, own.values())):
        raise StaleError(f"{package}/ is stale ({', '.join(stale[:5])}): run `toolcheck generate`")
    os.chdir(project.root)
    box = import_setting(project, "app")
    try:
        box = box if isinstance(box, Toolbox) or not callable(box) else box()
    except ContractError:
        raise
    except Exception as error:
        raise _broken(project.settings["app"], error) from error
    if not isinstance(box, Toolbox):
        raise ProjectError(f"{project.settings['app']} is not a Toolbox, and does not return one")
    for name, tool in box.tools.items():
        if name in own and own[name].digest != tool.contract.digest:
            raise ProjectError(
                f"the application holds another {name}, which is stale: run `toolcheck generate`, "
                f"and see that it is imported from {package}/"
            )
    return box


def _broken(reference: str, error: Exception) -> ProjectError:
    frames = [
        f for f in traceback.extract_tb(error.__traceback__)[1:] if "importlib" not in f.filename
    ]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    cause = f"{type(error).__name__}: {error}{place}{_what_bind_needs(error)}"
    return ProjectError(f"cannot load {reference}: {cause}")


def _what_bind_needs(error: Exception) -> str:
    """Python names the argument that a generated `bind` lacks, but not what belongs in it."""
    if not (isinstance(error, TypeError) and str(error).startswith("bind() missing")):
        return ""
    *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
    # The handler has imported either the generated module, or `bind` from it.
    imported = [v for v in frame.f_globals.values() if inspect.ismodule(v) or inspect.isfunction(v)]
    homes = [vars(value) if inspect.ismodule(value) else value.__globals__ for value in imported]
    found = {c.name: c for home in homes if isinstance(c := home.get("CONTRACT"), Contract)}
    return "".join(
        f"\nthe {kind} of {name} are {', '.join(needed)}"
        for name, contract in found.items()
        for kind, needed in (
            ("rules", contract.rules),
            ("conditions", [*contract.confirm_when, *contract.review_when]),
        )
        if needed and f"'{kind}'" in str(error)
    )
