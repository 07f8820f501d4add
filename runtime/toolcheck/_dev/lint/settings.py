"""`[tool.toolcheck.lint]`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, get_args

from ..findings import Severity
from .rules import RULES, rule_hint


class SettingsError(ValueError):
    """A setting is faulty. The message starts with its key."""


@dataclass(frozen=True)
class Settings:
    ignore: Mapping[str, str] = field(default_factory=dict)  # reasons, by rule id
    severity: Mapping[str, Severity] = field(default_factory=dict)
    max_parameters: int = 8


KEYS = tuple(setting.name for setting in fields(Settings))


def read_settings(table: Mapping[str, Any]) -> Settings:
    """Settings from a table that holds only `KEYS`."""
    settings = Settings(**table)
    for rule_id, reason in _by_rule("ignore", settings.ignore, "the reason").items():
        if not (isinstance(reason, str) and reason.strip()):
            raise SettingsError(f"ignore.{rule_id} must be the reason, as text")
    for rule_id, severity in _by_rule("severity", settings.severity, "info").items():
        if severity not in get_args(Severity):
            raise SettingsError(f"severity.{rule_id} must be error, warning or info")
    if type(settings.max_parameters) is not int or settings.max_parameters < 1:
        raise SettingsError("max_parameters must be a whole number, at least 1")
    return settings


def _by_rule(key: str, table: object, example: str) -> Mapping[str, object]:
    if not isinstance(table, dict):
        raise SettingsError(f'{key} must be a table, such as {{ vague-name = "{example}" }}')
    for rule_id in table:
        if rule_id not in RULES:
            raise SettingsError(f"{key}.{rule_id} is not a lint rule; {rule_hint(rule_id)}")
    return table
