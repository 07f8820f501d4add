"""`x-under`: which marked paths in a call lead out of their folders."""

import errno
import os
import unicodedata
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from ...._audit.masking.masker import Masker
from ...._base.text.messages import say
from ...._base.text.strings import as_json
from ...._base.values.results import Violation
from ...._contracts.schema.explain import MAX_VIOLATIONS
from ...._contracts.schema.schema import Schema
from .marks import Mark, Marks

_MAX_LENGTH = 4096
# These lead somewhere else in the server's process than in ours.
_PER_PROCESS = {("proc", "self"), ("proc", "thread-self"), ("dev", "fd")}


class PathCheck:
    """The `x-under` marks of one tool's parameters."""

    def __init__(self, schema: Schema, language: str = "en") -> None:
        self._language = language
        self._marks = Marks(schema, "x-under", exempt_defaults=False)
        self.applies = self._marks.applies
        self._masker = Masker(schema) if self.applies else None

    def outside(self, arguments: Any) -> tuple[Violation, ...]:
        """A violation for each path that may leave its folders, in arguments with defaults."""
        if self._masker is None:
            return ()
        found = []
        for path, value, folders in self._marks.find(arguments):
            # We do not know a server's working folder or home, so a relative path or `~` may
            # lead anywhere.
            if not (isinstance(value, str) and os.path.isabs(value)):
                key = "path.relative"
            elif not _stays_under(value, folders):
                key = "path.outside"
            else:
                continue
            message = say(key, self._language, folders=", ".join(map(as_json, folders)))
            found.append(Violation(self._masker.show_path(path), "x-under", message))
            if len(found) == MAX_VIOLATIONS:
                break
        return tuple(found)


def _stays_under(path: str, folders: Mark) -> bool:
    if len(path) > _MAX_LENGTH:
        return False
    stated = [os.path.normpath(folder) for folder in folders if os.path.isabs(folder)]
    try:
        roots = [*map(_resolved, stated)]
        # A folder may itself be a link, and is inside itself all the same.
        themselves = {_link_itself(folder) for folder in stated}
        # A folder's own name is the team's spelling, and may hold an accent or a `%20`.
        named = (f for f in (*stated, *roots) if path == f or path.startswith(f + os.sep))
        folder = max(named, key=len, default="")
        return all(
            target in themselves or any(map(PurePath(target).is_relative_to, roots))
            for spelling in _spellings(path.removeprefix(folder))
            for target in _targets(folder + spelling)
        )
    except (OSError, ValueError):  # a loop of links, a folder that we may not read, or a NUL
        return False


def _spellings(path: str) -> set[str]:
    """The path as sent, and as a server may tidy it before use."""
    tidied = path.strip().rstrip("\"'")
    found = {path, path.strip(), tidied, unquote(tidied)}
    found |= {spelling.replace("\\", "/") for spelling in found}
    return found | {unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)}


def _targets(path: str) -> Iterator[str]:
    """The system follows links before `..`, and many libraries drop `..` first."""
    for reading in {path, os.path.normpath(path)}:
        if PurePath(reading).parts[1:3] in _PER_PROCESS:
            raise ValueError("the path depends on the process that opens it")
        yield _resolved(reading)
        yield _link_itself(reading)


def _link_itself(path: str) -> str:
    """What moving or deleting acts on: neither follows a link in the last place."""
    folder, name = os.path.split(path.rstrip(os.sep) or path)
    return os.path.normpath(os.path.join(_resolved(folder), name))


def _resolved(path: str) -> str:
    try:
        return os.path.realpath(path, strict=True)
    except (FileNotFoundError, NotADirectoryError):
        return os.path.realpath(path)
    except OSError as error:
        # No file has a name that is too long, as a Korean one soon is when it is decomposed.
        # A whole path that is too long is different: links can still lead through it.
        if error.errno == errno.ENAMETOOLONG and _is_short(error.filename):
            return os.path.realpath(path)
        raise


def _is_short(path: str) -> bool:
    return len(os.fsencode(path)) < os.pathconf(os.sep, "PC_PATH_MAX")
