"""An OpenAPI document and the files beside it, with references followed. Nothing is fetched."""

import contextlib
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ...._base.text.jsontext import follow
from ...._base.text.strings import shorten
from ..batch import SourceError, Unsupported
from ..reading import MAX_BYTES, read_values

_MAX_HOPS = 50
_MAX_CONJUNCTS = 500


class ApiDocument:
    """Every `$ref` in it is made absolute: a file's path from the document's folder, and a pointer.

    The document's own path is empty, so its references start with `#`.
    """

    def __init__(self, root: dict[str, Any], path: Path) -> None:
        self._folder, self._name = path.parent.resolve(), path.name
        self._files: dict[str, Any] = {"": self._absolute(root, "")}
        self._bytes_left = MAX_BYTES
        self.root: dict[str, Any] = self._files[""]
        self._take_in(self.root, "paths")
        self._take_in(self.root, "components")
        for section in members(self.root, "components"):
            self._take_in(self.root["components"], section)

    def target(self, reference: Any) -> Any:
        """What a reference points to. Raises `Unsupported` if that cannot be had."""
        if not isinstance(reference, str):
            raise Unsupported("a $ref is not a string")
        file, _, pointer = reference.partition("#")
        if file not in self._files:
            self._files[file] = self._read(file)
        if isinstance(failure := self._files[file], SourceError):
            raise Unsupported(f"cannot resolve {shorten(reference, 200)}: {failure}")
        try:
            if pointer[:1] in ("", "/"):
                return follow(self._files[file], pointer)
        except (LookupError, TypeError, ValueError):
            pass
        raise Unsupported(f"cannot resolve {shorten(reference, 200)}: nothing is at that place")

    def resolved(self, value: Any, what: str) -> dict[str, Any]:
        """An object such as a parameter, in place or behind references. Keys beside one win."""
        found = as_object(value, what)
        for _ in range(_MAX_HOPS):
            if "$ref" not in found:
                return found
            beside = {key: member for key, member in found.items() if key != "$ref"}
            found = {**as_object(self.target(found["$ref"]), what), **beside}
        raise Unsupported(f"{what} refers to itself")

    def home(self, reference: str) -> str:
        """Where a schema is written: a component may only point to the file that holds it."""
        for _ in range(_MAX_HOPS):
            try:
                schema = self.target(reference)
            except Unsupported:
                break
            if text(schema, "$ref")[:1] in ("", "#") or len(schema) > 1:
                break
            reference = schema["$ref"]
        return reference

    def conjuncts(self, schema: Any) -> list[dict[str, Any]]:
        """A schema and all that `$ref` and `allOf` add to it."""
        found = [schema] if isinstance(schema, dict) else []
        seen = {id(schema)}
        for part in found:
            linked = [self.target(part["$ref"])] if "$ref" in part else []
            for more in (*linked, *listed(part, "allOf")):
                if isinstance(more, dict) and id(more) not in seen:
                    seen.add(id(more))
                    found.append(more)
            if len(found) > _MAX_CONJUNCTS:
                raise Unsupported(f"$ref and allOf join over {_MAX_CONJUNCTS} schemas into one")
        return found

    def alternatives(self, schema: Any) -> Iterator[dict[str, Any]]:
        """The `conjuncts` of a schema, and those of every branch of its unions."""
        queue, seen = [schema], set()
        for alternative in queue:
            for part in self.conjuncts(alternative):
                if id(part) not in seen:
                    seen.add(id(part))
                    queue += [*listed(part, "anyOf"), *listed(part, "oneOf")]
                    yield part

    def _take_in(self, holder: dict[str, Any], section: str) -> None:
        """Bundlers let a whole section be one `$ref`, although OpenAPI does not."""
        if text(members(holder, section), "$ref"):
            # If it cannot be read, what needs it is listed with its own reference.
            with contextlib.suppress(Unsupported):
                holder[section] = dict(self.resolved(holder[section], section))

    def _read(self, file: str) -> Any:
        if "://" in file or file.startswith("//"):
            return SourceError("nothing is fetched; bundle the document into one file first")
        try:
            path = (self._folder / file).resolve()
            if not path.is_relative_to(self._folder):
                return SourceError("it is outside the document's folder")
            if not path.is_file():
                return SourceError("there is no such file")
            self._bytes_left -= path.stat().st_size
            if self._bytes_left < 0:
                return SourceError(f"the files are together larger than {MAX_BYTES // 2**20} MiB")
            with path.open("rb") as opened:
                (value,) = read_values(opened, file)
            return self._absolute(value, file)
        except (OSError, ValueError, SourceError) as error:
            return SourceError(str(error))

    def _absolute(self, value: Any, file: str) -> Any:
        if isinstance(value, list):
            return [self._absolute(item, file) for item in value]
        if not isinstance(value, dict):
            return value
        copy = {key: self._absolute(member, file) for key, member in value.items()}
        if isinstance(copy.get("$ref"), str):
            copy["$ref"] = self._address(copy["$ref"], file)
        if mapping := members(members(copy, "discriminator"), "mapping"):
            for tag, target in mapping.items():
                if isinstance(target, str):
                    is_name = not ("/" in target or target.endswith((".json", ".yaml", ".yml")))
                    mapping[tag] = component(target) if is_name else self._address(target, file)
        return copy

    def _address(self, reference: str, file: str) -> str:
        other, _, pointer = reference.partition("#")
        if "://" in other or other.startswith("//"):
            return reference
        if other:
            file = posixpath.normpath(posixpath.join(posixpath.dirname(file), unquote(other)))
        return f"{'' if file == self._name else file}#{unquote(pointer)}"


def component(name: str) -> str:
    """The reference to one of the document's own schemas."""
    return "#/components/schemas/" + name.replace("~", "~0").replace("/", "~1")


def name_in(reference: str) -> str:
    """The last step of a reference: a component's name, or a file's."""
    file, _, pointer = reference.partition("#")
    step = pointer.rpartition("/")[2].replace("~1", "/").replace("~0", "~")
    return step or posixpath.splitext(posixpath.basename(file))[0]


def as_object(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Unsupported(f"{what} is not an object")
    return value


def members(holder: Any, key: str) -> dict[str, Any]:
    """The object under `key`, or an empty one."""
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, dict) else {}


def listed(holder: Any, key: str) -> list[Any]:
    """The list under `key`, or an empty one."""
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, list) else []


def texts(holder: Any, key: str) -> list[str]:
    """The strings in the list under `key`."""
    return [item for item in listed(holder, key) if isinstance(item, str)]


def text(holder: Any, key: str) -> str:
    """The string under `key`, or an empty one."""
    value = holder.get(key) if isinstance(holder, dict) else None
    return value.strip() if isinstance(value, str) else ""
