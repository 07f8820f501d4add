"""A schemas folder as it was at a git revision. Nothing is checked out, and nothing is run."""

import os
import posixpath
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..._contracts.loading.files import is_schema_file

_LINK, _SUBMODULE = b"120000", b"160000"


class RevisionError(Exception):
    """A revision cannot be read. The message says why."""


class Revision(NamedTuple):
    """One revision's tree. `prefix` leads from the top of the repository to `folder`."""

    folder: Path
    tree: str
    prefix: str

    def read(self, file: str) -> bytes | None:
        """A file, by its path from `folder`. None if the revision does not have it."""
        return self._contents([self._from_top(file)])[0]

    def schema_files(self, schemas: str) -> dict[str, bytes] | None:
        """The files that `load_files` takes. None if the revision has no such folder."""
        top = self._from_top(schemas)
        kind, name = self._objects([top])[0][:2]
        if kind is None:
            self._refuse_submodule(top)
            return None
        if kind != b"tree":
            raise RevisionError(f"{schemas} is not a folder at that revision")
        listing = _git(self.folder, "ls-tree", "-r", "-z", "--full-tree", name.decode())
        entries = [entry.split(b"\t", 1) for entry in listing.split(b"\0") if entry]
        files = {}
        for about, path in entries:
            mode, _, blob = about.split()
            file = path.decode(errors="replace")
            if mode == _SUBMODULE:
                raise RevisionError(f"{schemas}/{file} is a submodule: compare two folders instead")
            if is_schema_file(file):
                files[file] = posixpath.join(top, file) if mode == _LINK else blob
        contents = dict(zip(files, self._contents(list(files.values())), strict=True))
        if broken := [file for file, content in contents.items() if content is None]:
            raise RevisionError(f"{schemas}/{broken[0]} cannot be read from the repository")
        return {file: content or b"" for file, content in contents.items()}

    def _from_top(self, path: str) -> str:
        top = posixpath.normpath(posixpath.join(self.prefix, path))
        if top.split("/")[0] in ("..", ""):
            raise RevisionError(f"{path} is outside the repository")
        return "" if top == "." else top

    def _refuse_submodule(self, top: str) -> None:
        """A folder inside a submodule looks absent, which would pass every change as new."""
        steps = top.split("/")
        for path in ("/".join(steps[: count + 1]) for count in range(len(steps))):
            entry = _git(self.folder, "ls-tree", "--full-tree", self.tree, "--", path)
            if entry.startswith(_SUBMODULE):
                raise RevisionError(f"{path} is a submodule: compare two folders instead")

    def _contents(self, wanted: Sequence[str | bytes]) -> list[bytes | None]:
        return [content if kind == b"blob" else None for kind, _, content in self._objects(wanted)]

    def _objects(self, wanted: Sequence[str | bytes]) -> list[tuple[bytes | None, bytes, bytes]]:
        """Kind, id and content of each object, named by its path (text) or its id (bytes)."""
        names = [os.fsencode(f"{self.tree}:{w}") if isinstance(w, str) else w for w in wanted]
        if any(b"\n" in name for name in names):
            raise RevisionError("a path with a line break in it cannot be read from git")
        asked = b"".join(name + b"\n" for name in names)
        output = _git(self.folder, "cat-file", "--batch", "--follow-symlinks", stdin=asked)
        found: list[tuple[bytes | None, bytes, bytes]] = []
        at = 0
        for _ in names:
            end = output.index(b"\n", at)
            header, at = output[at:end].split(), end + 1
            if header[-1] == b"missing":
                found.append((None, b"", b""))
                continue
            size = int(header[-1])
            # For a link that leads nowhere, or out of the repository, the header has two words.
            found.append((header[-2], header[0], output[at : at + size]))
            at += size + 1
        return found


def find_revision(folder: Path, name: str) -> Revision:
    """The revision that `name` means in the repository around `folder`."""
    unknown = f"{name} is neither a folder nor a git revision"
    if not name or name.startswith(("-", "^")) or "\0" in name:
        raise RevisionError(unknown)
    try:
        prefix = os.fsdecode(_git(folder, "rev-parse", "--show-prefix")).removesuffix("\n")
    except RevisionError as error:
        raise RevisionError(f"{unknown}: {error}") from None
    try:
        # In two steps, since a suffix would become part of a name such as `:/fix`.
        found = _git(folder, "rev-parse", "--verify", "--quiet", name).decode().strip()
        tree = _git(folder, "rev-parse", "--verify", "--quiet", f"{found}^{{commit}}^{{tree}}")
    except RevisionError:
        if name == "HEAD":
            # Before the first commit, where a hook runs too: there is nothing to break.
            tree = _git(folder, "hash-object", "-t", "tree", "--stdin")
            return Revision(folder, tree.decode().strip(), prefix)
        is_shallow = _git(folder, "rev-parse", "--is-shallow-repository").startswith(b"true")
        hint = "; this clone is shallow, so fetch it first" if is_shallow else ""
        raise RevisionError(unknown + hint) from None
    return Revision(folder, tree.decode().strip(), prefix)


def _git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    # A hook's GIT_DIR would make git take the folder that it runs in for the repository's top.
    env = {k: v for k, v in os.environ.items() if k != "GIT_DIR" or "GIT_WORK_TREE" in os.environ}
    command = ["git", "--literal-pathspecs", *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, input=stdin, env=env, capture_output=True, check=False
        )
    except FileNotFoundError:
        raise RevisionError("git is not installed") from None
    if done.returncode:
        raise RevisionError(done.stderr.decode(errors="replace").strip() or "git failed")
    return done.stdout
