"""The `[tool.toolcheck.upstreams.NAME]` tables, and what they take from the environment."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ..._base.text.strings import as_json, nearest
from ..._contracts.loading.faults import ContractError, Fault
from .failures import NotSent
from .secrets import Secrets, is_named_as_secret, is_secret

# A name is also a folder's, and one that starts with `_` would hold shared files.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_PREFIX = re.compile(r"[A-Za-z0-9_.-]{0,64}")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_REFERENCE = re.compile(rf"\$\$(?=\{{)|\$\{{({_VARIABLE.pattern})\}}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")
_KEYS = (
    *("command", "env", "cwd", "url", "headers", "prefix", "exclude"),
    *("timeout_seconds", "start_timeout_seconds", "pass_caller"),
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


def resolved(upstream: Upstream) -> tuple[Upstream, Secrets]:
    """The settings with today's environment, and the secrets in them. Raises `NotSent`."""
    hidden = []

    def fill(text: str, key: str = "") -> str:
        def value_of(reference: re.Match[str]) -> str:
            if not (variable := reference[1]):
                return "$"
            if (value := os.environ.get(variable)) is None:
                raise NotSent(f"the environment variable {variable} is not set")
            is_common = variable in _MINIMAL_ENVIRONMENT
            if not is_common and (is_secret(variable, value) or is_named_as_secret(key, value)):
                hidden.append(value)
            return value

        filled = _REFERENCE.sub(value_of, text)
        if is_named_as_secret(key, filled):
            hidden.append(filled)
        return filled

    minimal = {name: os.environ[name] for name in _MINIMAL_ENVIRONMENT if name in os.environ}
    filled = replace(
        upstream,
        command=tuple(map(fill, upstream.command)),
        env=minimal | {name: fill(text, name) for name, text in upstream.env.items()},
        url=fill(upstream.url),
        headers={name: fill(text, name).strip() for name, text in upstream.headers.items()},
    )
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
    if ("command" in table) == ("url" in table):
        yield " needs either command or url"
        return
    kind, foreign = ("url", ("env", "cwd")) if "url" in table else ("command", ("headers",))
    yield from (f".{key} does not go with {kind}" for key in foreign if key in table)


def _unmet(key: str, value: Any) -> str | None:
    """What a setting must be, if it is not. The value is not repeated, since it may be a secret."""
    match key:
        case "command" if not (_are_texts(value) and value and value[0]):
            return f"a list of the program and its arguments, as in {as_json(['server', '--flag'])}"
        case "url" if not (_is_text(value) and value.startswith(("http://", "https://", "${"))):
            return "an address that starts with http:// or https://"
        case "env" if not (_is_table(value, _VARIABLE) or _are_texts(value, _VARIABLE)):
            return 'a table of strings, as in { TOKEN = "${TOKEN}" }, or a list of variables'
        case "headers" if not _is_table(value, _HEADER_NAME):
            return 'a table of strings, as in { Authorization = "Bearer ${TOKEN}" }'
        case "cwd" if not _is_text(value):
            return "a folder"
        case "prefix" if not _are_texts([value], _PREFIX):
            return "up to 64 letters, digits, _, - and ."
        case "exclude" if not _are_texts(value):
            return "a list of the server's names for its tools, where * is a wildcard"
        case "pass_caller" if not isinstance(value, bool):
            return "true or false"
        case "timeout_seconds" | "start_timeout_seconds" if not (
            type(value) in (int, float) and 0 < value <= 86400
        ):
            return "a number above 0, and at most 86400"
    return None


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and "\0" not in value


def _are_texts(value: Any, shape: re.Pattern[str] | None = None) -> bool:
    return isinstance(value, list) and all(
        _is_text(item) and (shape is None or shape.fullmatch(item)) for item in value
    )


def _is_table(value: Any, keys: re.Pattern[str]) -> bool:
    return isinstance(value, dict) and _are_texts([*value], keys) and _are_texts([*value.values()])
