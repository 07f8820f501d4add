"""Noticing a misspelt `generated` or `handlers` path, before a second set of files is written."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from .._dev.codegen.header import is_ours, read_source
from .settings import Project, ProjectError

# Copies of the project's code, and other people's.
_NOT_SOURCE = frozenset({"build", "dist", "node_modules", "site-packages", "__pycache__", "tests"})
_BIND_IMPORT = re.compile(r"^from [\w.]*?(\w+)\.(\w+) import (?:\([^)]*|.*)\bbind\b", re.MULTILINE)


def check_paths(project: Project, modules: set[str]) -> None:
    """Raise `ProjectError` if a folder is missing, and its files are somewhere else.

    `modules` names the generated module of each contract. A folder that exists is taken as meant.
    """
    lacks_handlers = project.handlers is not None and not project.handlers.exists()
    if project.generated.exists() and not lacks_handlers:
        return
    for path in _python_files(project.root):
        text, shown = read_source(path), project.shown(path)
        packages = {package for package, module in _BIND_IMPORT.findall(text) if module in modules}
        if not project.generated.exists():
            if path.stem in modules and is_ours(text):
                raise _misspelt(project, "generated", f"{shown} is a generated module")
            if packages and project.generated.name not in packages:
                raise _misspelt(project, "generated", f"{shown} imports from {min(packages)}")
        if lacks_handlers and packages:
            raise _misspelt(project, "handlers", f"{shown} is a handler")


def _misspelt(project: Project, setting: str, evidence: str) -> ProjectError:
    path = project.settings.get(setting, setting)
    return ProjectError(
        f"pyproject.toml: tool.toolcheck.{setting} names {path}, which does not exist, while "
        f"{evidence}: correct the setting, or create that folder if you want a second set of files"
    )


def _python_files(root: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(root):
        is_foreign = Path(folder) != root and ("pyproject.toml" in files or "pyvenv.cfg" in files)
        subfolders[:] = sorted(
            name for name in subfolders if not (is_foreign or name[0] == "." or name in _NOT_SOURCE)
        )
        paths = (Path(folder, name) for name in sorted(files) if name.endswith(".py"))
        yield from (path for path in paths if not is_foreign and os.access(path, os.R_OK))
