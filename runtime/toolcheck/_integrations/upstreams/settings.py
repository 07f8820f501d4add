"""The `[tool.toolcheck.upstreams.NAME]` tables, and what they take from the environment."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..._base.text.strings import as_json, nearest
from ..._contracts.loading.faults import ContractError, Fault
from .failures import NotSent
from .secrets import Secrets, is_named_as_secret, is_secret

# A name is also a folder's, and one that starts with `_` would hold shared files.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_PREFIX = re.compile(r"[A-Za-z0-9_.-]{0,64}")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_REFERENCE = re.compile(rf"\$\$(?=\{{)|\$\{{({_VARIABLE.pattern})\}}")
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")
_ORIGIN = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://[^/?#]*|//[^/?#]*")
_CALLER_VALUE = re.compile(r"(?!permissions$).+")
_ANY_NAME = re.compile(r".+")
_BASE_ADDRESS = "an http:// or https:// address with no user, query or fragment"
_COMMON_KEYS = ("prefix", "exclude", "timeout_seconds", "start_timeout_seconds")
# The key that says which kind of server it is, and the other keys of that kind.
_KINDS = {
    "command": ("env", "cwd", "pass_caller"),
    "url": ("headers", "pass_caller"),
    "base_url": (
        *("openapi", "headers", "caller_headers", "credentials", "origins"),
        *("idempotency_header", "allow_encoded_slashes"),
    ),
}
_KEYS = tuple(
    dict.fromkeys([*_KINDS, *(key for keys in _KINDS.values() for key in keys), *_COMMON_KEYS])
)
_MINIMAL_ENVIRONMENT = (
    ("APPDATA", "COMSPEC", "LOCALAPPDATA", "PATH", "PATHEXT", "SYSTEMROOT", "TEMP", "USERPROFILE")
    if os.name == "nt"
    else ("HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER")
)


@dataclass(frozen=True)
class Upstream:
    """One server. Its text may hold `${VARIABLE}`, until `resolved` has filled that in."""

    name: str
    cwd: Path
    command: tuple[str, ...] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    url: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    prefix: str = ""
    exclude: tuple[str, ...] = ()
    timeout_seconds: float = 60
    start_timeout_seconds: float = 30
    pass_caller: bool = False
    #: Only an HTTP API has this, and the settings below it.
    base_url: str = field(default="", repr=False)
    openapi: str = ""
    caller_headers: Mapping[str, str] = field(default_factory=dict)
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    origins: Mapping[str, str] = field(default_factory=dict, repr=False)
    idempotency_header: str = "Idempotency-Key"
    allow_encoded_slashes: bool = False

    def excludes(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.exclude)


def read_upstreams(tables: Mapping[str, Any], root: Path) -> dict[str, Upstream]:
    """The servers by name. Raises one `ContractError` for all faults."""
    faults = [
        Fault("pyproject.toml", f"tool.toolcheck.upstreams.{name}{problem}")
        for name, table in tables.items()
        for problem in _problems(name, table, tables)
    ]
    if faults:
        raise ContractError(faults)
    return {name: _upstream(name, table, root) for name, table in tables.items()}


def chosen(upstreams: Mapping[str, Upstream], names: Collection[str]) -> list[Upstream]:
    """The servers with these names, or all if there is none. Raises `ContractError`."""
    for name in (name for name in names if name not in upstreams):
        hint = f"; did you mean {meant}?" if (meant := nearest(name, upstreams)) else ""
        cause = f"there is no [tool.toolcheck.upstreams.{name}]{hint}"
        raise ContractError([Fault("pyproject.toml", cause)])
    return [upstream for name, upstream in upstreams.items() if name in names or not names]


def origin_of(address: str) -> str:
    """The scheme, host and port that an address starts with. A path has none."""
    origin = _ORIGIN.match(address)
    return origin[0].lower() if origin else ""


def resolved(upstream: Upstream) -> tuple[Upstream, Secrets]:
    """The settings with today's environment, and the secrets in them. Raises `NotSent`."""
    hidden = []

    def fill(text: str, key: str = "", is_address: bool = False) -> str:
        def value_of(reference: re.Match[str]) -> str:
            if not (variable := reference[1]):
                return "$"
            if (value := os.environ.get(variable)) is None:
                raise NotSent(f"the environment variable {variable} is not set")
            # An API's own address stands in its links, which must reach the caller whole.
            is_common = variable in _MINIMAL_ENVIRONMENT or (
                is_address and not is_named_as_secret(variable, value)
            )
            if not is_common and (is_secret(variable, value) or is_named_as_secret(key, value)):
                hidden.append(value)
            return value

        filled = _REFERENCE.sub(value_of, text)
        if is_named_as_secret(key, filled):
            hidden.append(filled)
        return filled

    def address(text: str, key: str) -> str:
        if text and not _is_base_address(text := fill(text, is_address=True).strip()):
            raise NotSent(f"{key} must be {_BASE_ADDRESS}")
        return text.rstrip("/")

    minimal = {name: os.environ[name] for name in _MINIMAL_ENVIRONMENT if name in os.environ}
    filled = replace(
        upstream,
        command=tuple(map(fill, upstream.command)),
        env=minimal | {name: fill(text, name) for name, text in upstream.env.items()},
        url=fill(upstream.url),
        headers={name: fill(text, name).strip() for name, text in upstream.headers.items()},
        base_url=address(upstream.base_url, "base_url"),
        origins={key: address(text, f"origins.{key}") for key, text in upstream.origins.items()},
        credentials={name: fill(text).strip() for name, text in upstream.credentials.items()},
    )
    hidden += (text for text in filled.credentials.values() if is_named_as_secret("secret", text))
    for name, value in filled.headers.items():
        if not _HEADER_VALUE.fullmatch(value):
            raise NotSent(f"the header {name} holds a line break, or text that is not ASCII")
    return filled, Secrets(hidden)


def _upstream(name: str, table: Mapping[str, Any], root: Path) -> Upstream:
    env = table.get("env", {})
    return Upstream(
        **{
            **table,
            "name": name,
            "cwd": root / table.get("cwd", "."),
            "command": tuple(table.get("command", ())),
            "exclude": tuple(table.get("exclude", ())),
            "origins": {origin_of(key): text for key, text in table.get("origins", {}).items()},
            "env": env if isinstance(env, dict) else {key: f"${{{key}}}" for key in env},
        }
    )


def _problems(name: str, table: Any, tables: Mapping[str, Any]) -> Iterator[str]:
    if not isinstance(table, dict):
        yield " must be a table, as in [tool.toolcheck.upstreams.files]"
        return
    if not _NAME.fullmatch(name):
        yield ": a name is letters, digits, _ and -, and starts with a letter or digit"
    if any(other != name and other.casefold() == name.casefold() for other in tables):
        yield ": another server's name differs from it only in case"
    for key, value in table.items():
        if key not in _KEYS:
            meant = nearest(key, _KEYS)
            hint = f"did you mean {meant}?" if meant else f"the settings are {', '.join(_KEYS)}"
            hint = "put the arguments in the list under command" if key == "args" else hint
            yield f".{key} is not a setting; {hint}"
        elif demand := _unmet(key, value):
            yield f".{key} must be {demand}"
    kinds = [kind for kind in _KINDS if kind in table]
    if len(kinds) != 1:
        yield " needs either command or url, or base_url for an HTTP API"
        return
    own = (*kinds, *_KINDS[kinds[0]], *_COMMON_KEYS)
    yield from (f".{k} does not go with {kinds[0]}" for k in table if k in _KEYS and k not in own)


def _unmet(key: str, value: Any) -> str | None:
    """What a setting must be, if it is not. The value is not repeated, since it may be a secret."""
    match key:
        case "command" if not (_are_texts(value) and value and value[0]):
            return f"a list of the program and its arguments, as in {as_json(['server', '--flag'])}"
        case "url" if not (_is_text(value) and value.startswith(("http://", "https://", "${"))):
            return "an address that starts with http:// or https://"
        case "env" if not (_is_table(value, _VARIABLE) or _are_texts(value, _VARIABLE)):
            return 'a table of strings, as in { TOKEN = "${TOKEN}" }, or a list of variables'
        case "headers" if not _is_table(value, HEADER_NAME):
            return 'a table of strings, as in { Authorization = "Bearer ${TOKEN}" }'
        case "cwd" if not _is_text(value):
            return "a folder"
        case "prefix" if not _are_texts([value], _PREFIX):
            return "up to 64 letters, digits, _, - and ."
        case "exclude" if not _are_texts(value):
            return "a list of the server's names for its tools, where * is a wildcard"
        case "base_url" if not _may_be_base_address(value):
            return _BASE_ADDRESS
        case "openapi" if not _is_text(value) or origin_of(value):
            return "a file: save the document in the project, so that its changes are reviewed"
        case "caller_headers" if not (
            _is_table(value, HEADER_NAME) and _are_texts([*value.values()], _CALLER_VALUE)
        ):
            return 'a table of context values other than permissions, as in { X-User = "user_id" }'
        case "credentials" if not _is_table(value, _ANY_NAME):
            return 'a table of strings, as in { api_key = "${API_KEY}" }'
        case "origins" if not (
            _is_table(value, _ORIGIN) and all(map(_may_be_base_address, value.values()))
        ):
            return 'a table of addresses, as in { "https://files.example" = "${FILES_URL}" }'
        case "idempotency_header" if not _are_texts([value], HEADER_NAME):
            return "the name of a header"
        case "pass_caller" | "allow_encoded_slashes" if not isinstance(value, bool):
            return "true or false"
        case "timeout_seconds" | "start_timeout_seconds" if not (
            type(value) in (int, float) and 0 < value <= 86400
        ):
            return "a number above 0, and at most 86400"
    return None


def _may_be_base_address(value: Any) -> bool:
    return _is_text(value) and ("${" in value or _is_base_address(value))


def _is_base_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(is_web) and "@" not in parts.netloc and not re.search(r"[?#\s]", text)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and "\0" not in value


def _are_texts(value: Any, shape: re.Pattern[str] | None = None) -> bool:
    return isinstance(value, list) and all(
        _is_text(item) and (shape is None or shape.fullmatch(item)) for item in value
    )


def _is_table(value: Any, keys: re.Pattern[str]) -> bool:
    return isinstance(value, dict) and _are_texts([*value], keys) and _are_texts([*value.values()])
