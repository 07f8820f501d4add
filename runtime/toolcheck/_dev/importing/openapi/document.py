"""An OpenAPI document and the files beside it, with references followed. Nothing is fetched."""

import contextlib
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin

from ...._base.text.jsontext import JsonPath, follow, pointer
from ...._base.text.strings import shorten
from ...._contracts.schema.walk import CONSTRAINTS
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
        self._is_3_0 = str(root.get("openapi")).startswith("3.0")
        #: Where each `$id` and each `$anchor` stands, by the URI that names it.
        self._named: dict[str, str] = {}
        #: The keywords that OpenAPI 3.0 ignores, each with the `$ref` that it stood beside.
        self.ignored: dict[str, None] = {}
        self._files: dict[str, Any] = {"": self._with_absolute_references(root, "")}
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
        file = reference.partition("#")[0]
        if file not in self._files:
            self._files[file] = self._read(file)
        if isinstance(failure := self._files[file], SourceError):
            raise Unsupported(f"cannot resolve {shorten(reference, 200)}: {failure}")
        place = self._named.get(reference, reference).partition("#")[2]
        try:
            if place[:1] in ("", "/"):
                return follow(self._files[file], place)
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

    def content(self, holder: Any) -> dict[str, dict[str, Any]]:
        """The media types of a body, a response or a parameter. From 3.2 on, one may be a $ref."""
        stated = members(holder, "content").items()
        return {kind: self.resolved(media or {}, kind) for kind, media in stated}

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
            return self._with_absolute_references(value, file)
        except (OSError, ValueError, SourceError) as error:
            return SourceError(str(error))

    def _with_absolute_references(self, root: Any, file: str) -> Any:
        referring: list[tuple[dict[str, Any], str]] = []

        def copied(value: Any, path: JsonPath, base: str) -> Any:
            """`base` is the `$id` of the nearest schema that has one."""
            if isinstance(value, list):
                return [copied(item, (*path, index), base) for index, item in enumerate(value)]
            if not isinstance(value, dict):
                return value
            if text(value, "$id"):
                base = _joined(base, value["$id"]).partition("#")[0]
                self._named[f"{base}#"] = f"{file}#{pointer(path)}"
            if anchor := text(value, "$anchor") or text(value, "$dynamicAnchor"):
                self._named[f"{base or file}#{anchor}"] = f"{file}#{pointer(path)}"
            copy = {key: copied(member, (*path, key), base) for key, member in value.items()}
            if isinstance(copy.get("$ref"), str):
                referring.append((copy, base))
            self._map_tags(members(copy, "discriminator"), file)
            return copy

        result = copied(root, (), "")
        # Only now, since a reference may name what comes later in the file.
        for node, base in referring:
            node["$ref"] = self._by_name(node["$ref"], base) or self._address(node["$ref"], file)
            if self._is_3_0:
                self._drop_siblings(node)
        return result

    def _by_name(self, reference: str, base: str) -> str | None:
        """Where a reference leads by way of an `$id` or an `$anchor`."""
        # Many documents give a component an $id, and go on pointing from the document's top.
        if not self._named or reference.startswith("#/components/"):
            return None
        uri, _, place = reference.partition("#")
        uri = _joined(base, uri)
        if place[:1] not in ("", "/"):
            return self._named.get(f"{uri}#{place}")
        return self._named[f"{uri}#"] + unquote(place) if f"{uri}#" in self._named else None

    def _drop_siblings(self, node: dict[str, Any]) -> None:
        for keyword in sorted(CONSTRAINTS & node.keys() - {"$ref"}):
            if not (keyword == "required" and isinstance(node[keyword], bool)):  # a parameter's
                del node[keyword]
                self.ignored[f"{keyword} beside {name_in(node['$ref'])}"] = None

    def _map_tags(self, discriminator: dict[str, Any], file: str) -> None:
        mapping = members(discriminator, "mapping")
        for holder, key in (
            *((mapping, tag) for tag in mapping),
            (discriminator, "defaultMapping"),
        ):
            if target := text(holder, key):
                is_name = not ("/" in target or target.endswith((".json", ".yaml", ".yml")))
                holder[key] = component(target) if is_name else self._address(target, file)

    def _address(self, reference: str, file: str) -> str:
        other, _, place = reference.partition("#")
        if "://" in other or other.startswith("//"):
            return reference
        if other:
            file = posixpath.normpath(posixpath.join(posixpath.dirname(file), unquote(other)))
        return f"{'' if file == self._name else file}#{unquote(place)}"


def _joined(base: str, uri: str) -> str:
    try:
        return urljoin(base, uri)
    except ValueError:  # it is no URI, so it can only be matched as it is written
        return uri


def component(name: str) -> str:
    """The reference to one of the document's own schemas."""
    return "#/components/schemas/" + name.replace("~", "~0").replace("/", "~1")


def name_in(reference: str) -> str:
    """The last step of a reference: a component's name, or a file's."""
    file, _, place = reference.partition("#")
    step = place.rpartition("/")[2].replace("~1", "/").replace("~0", "~")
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
