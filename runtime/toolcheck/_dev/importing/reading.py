"""The JSON values in a file to import, however it was saved."""

import codecs
import re
from typing import IO, Any

from ..._base.text.jsontext import JsonError, parse_json
from ..._base.text.yamltext import YamlError, parse_yaml
from ..._contracts.loading.files import is_yaml
from .batch import SourceError

MAX_BYTES = 32 * 2**20

# The headers that `curl -i` saves above a body.
_HTTP_HEADS = re.compile(rb"(?:HTTP/[\d.]+ \d{3}.*\n(?:.+\n)*\n)*")
_EVENT_STREAM = re.compile(rb"(?:event|data|id|retry)?:")
_EVENT_DATA = re.compile(rb"^data: ?(.*)", re.MULTILINE)
# Where one JSON document ends and the next begins, in replies that were saved one after another.
_JSON_TOKEN = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[\[\]{}]', re.DOTALL)


def read_values(file: IO[bytes], name: str) -> list[Any]:
    """One value for JSON or YAML; several for an event stream, or for pages saved together."""
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise SourceError(f"{name}: is larger than {MAX_BYTES // 2**20} MiB, the limit for import")
    text = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    body = _HTTP_HEADS.sub(b"", text, count=1)
    start = body.lstrip()
    if not start:
        raise SourceError(f"{name}: is empty")
    try:
        if is_yaml(name):
            return [parse_yaml(body)[0]]
        if _EVENT_STREAM.match(start) and _EVENT_DATA.search(body):
            return _events(body, name)
        if start.startswith((b"{", b"[")) or name.lower().endswith(".json"):
            return _json_values(body)
        return [parse_yaml(body)[0]]
    except (JsonError, YamlError) as error:
        raise SourceError(f"{name}: {error}") from None


def _events(stream: bytes, name: str) -> list[Any]:
    payloads = (b"\n".join(_EVENT_DATA.findall(event)) for event in stream.split(b"\n\n"))
    try:
        # Keep-alives, an endpoint's address and [DONE] are data too, but no reply.
        return [parse_json(data) for data in payloads if data.lstrip().startswith((b"{", b"[{"))]
    except JsonError as error:
        raise SourceError(f"{name}: the data of an event is not JSON: {error}") from None


def _json_values(data: bytes) -> list[Any]:
    try:
        return [parse_json(data)]
    except JsonError as error:
        if error.cause != "run_together":
            raise
    values, start, depth = [], 0, 0
    for token in _JSON_TOKEN.finditer(data):
        depth += (token[0] in b"[{") - (token[0] in b"]}")
        if depth == 0:
            values.append(_page(data, start, token.end()))
            start = token.end()
    return [*values, _page(data, start, len(data))] if data[start:].strip() else values


def _page(data: bytes, start: int, end: int) -> Any:
    try:
        return parse_json(data[start:end])
    except JsonError as error:
        line = data.count(b"\n", 0, start) + (error.line or 1)
        raise JsonError(error.cause, line, error.column) from None
