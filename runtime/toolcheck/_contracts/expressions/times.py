"""Timestamps and durations, which count nanoseconds as CEL's do."""

import re
import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from fractions import Fraction

from .errors import EvaluationError
from .numbers import MAX_INT, MIN_INT, number_text

SECOND = 10**9
_UNITS = {
    "h": 3600 * SECOND,
    "m": 60 * SECOND,
    "s": SECOND,
    "ms": 10**6,
    "us": 1000,
    "µs": 1000,
    "ns": 1,
}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# From the start of the year 1 to the end of the year 9999.
_YEARS = range(-62_135_596_800 * SECOND, 253_402_300_800 * SECOND)

_TIMESTAMP = re.compile(
    r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:[0-5]\d)", re.ASCII | re.IGNORECASE
)
_AMOUNT = r"([0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(ms|[uµn]s|[hms])"
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_AMOUNT}){{1,8}})")
_OFFSET = re.compile(r"([+-]?)([01][0-9]|2[0-3]):([0-5][0-9])")


@dataclass(frozen=True, order=True, slots=True)
class Timestamp:
    nanoseconds: int

    def __post_init__(self) -> None:
        if self.nanoseconds not in _YEARS:
            raise EvaluationError("a timestamp is out of range")

    @classmethod
    def of(cls, moment: datetime) -> "Timestamp":
        """`moment` must have a time zone."""
        return cls((moment - _EPOCH) // timedelta(microseconds=1) * 1000)

    def local(self, zone: str = "") -> datetime:
        moment = _EPOCH + timedelta(microseconds=self.nanoseconds // 1000)
        try:
            return moment.astimezone(time_zone(zone)) if zone else moment
        except OverflowError:
            raise EvaluationError("a timestamp is out of range") from None

    def __str__(self) -> str:
        fraction = f".{self.nanoseconds % SECOND:09}".rstrip("0").rstrip(".")
        return f"{self.local().isoformat()[:19]}{fraction}Z"


@dataclass(frozen=True, order=True, slots=True)
class Duration:
    nanoseconds: int

    def __post_init__(self) -> None:
        if not MIN_INT <= self.nanoseconds <= MAX_INT:
            raise EvaluationError("a duration is out of range")

    def __str__(self) -> str:
        return number_text(Decimal(f"{self.nanoseconds}e-9")) + "s"


def parse_timestamp(text: str) -> Timestamp:
    found = _TIMESTAMP.fullmatch(text)
    try:
        if found:
            whole = Timestamp.of(datetime.fromisoformat((found[1] + found[3]).upper()))
            return Timestamp(whole.nanoseconds + int((found[2] or "")[:9].ljust(9, "0")))
    except ValueError:
        pass
    raise EvaluationError("a timestamp is written like 2026-01-31T09:30:00Z, with its time zone")


def parse_duration(text: str) -> Duration:
    if not _DURATION.fullmatch(text):
        raise EvaluationError("a duration is written like 1h30m, in h, m, s, ms, us or ns")
    total = sum(int(Fraction(amount) * _UNITS[unit]) for amount, unit in re.findall(_AMOUNT, text))
    return Duration(-total if text[0] == "-" else total)


def time_zone(name: str) -> tzinfo:
    if found := _OFFSET.fullmatch(name):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3]))
        return timezone(-offset if found[1] == "-" else offset)
    try:
        return UTC if name == "UTC" else zoneinfo.ZoneInfo(name)
    # The name becomes the path of a file or a package, which can fail in many ways.
    except (KeyError, ValueError, OSError, TypeError, RecursionError):
        raise EvaluationError("a time zone is a name like Europe/Paris, or like +02:00") from None


TIMESTAMP_PARTS: dict[str, Callable[[datetime], int]] = {
    "getFullYear": lambda moment: moment.year,
    "getMonth": lambda moment: moment.month - 1,
    "getDate": lambda moment: moment.day,
    "getDayOfMonth": lambda moment: moment.day - 1,
    "getDayOfWeek": lambda moment: moment.isoweekday() % 7,
    "getDayOfYear": lambda moment: moment.timetuple().tm_yday - 1,
    "getHours": lambda moment: moment.hour,
    "getMinutes": lambda moment: moment.minute,
    "getSeconds": lambda moment: moment.second,
    "getMilliseconds": lambda moment: moment.microsecond // 1000,
}
