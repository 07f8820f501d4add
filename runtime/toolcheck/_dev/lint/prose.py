"""Rules on what descriptions leave out, and on what they say that the schema should."""

import re
from collections.abc import Iterator

from ..._base.text.strings import shorten, words
from ..._contracts.schema.describe import list_values
from ..._contracts.schema.schema import choices
from .regexes import NOT_BLANK
from .subject import Conventions, Problem, Problems, Subject, about
from .values import Spot, Value

# Longer descriptions are documents, and the patterns below are not built for those.
_READ = 2000

_EXAMPLE = re.compile(r"(?i)\b(such as|examples?|for instance|like|e\.?g)\b|例|比如|如[ ：:]")
_WHEN_LEFT_OUT = re.compile(
    r"(?i)default|\bomit|\b(left out|otherwise|falls? back|absent|unset|unspecified|leave)\b"
    r"|\b(if|when|unless)\b[^.]{0,40}\b(not|no|none|empty|blank|missing|null)\b"
    r"|\b(if|when|unless) (it is )?(provided|specified|set|given|supplied|present)\b"
    r"|\b(required|needed|used) (only )?(if|when|for|unless|with)\b"
    r"|\b(filter(s|ing)?|cursor|either)\b|默认|缺省|不填|留空|不传|省略"
)
_STATE_A_DEFAULT = 'add "default", or say in the description what happens if it is left out'
_UPDATES = frozenset({"update", "edit", "patch", "modify"})
_SEARCHES = frozenset({"search", "list", "find"})
_FILTERS = frozenset({"filter", "filters", "cursor"})

_ASIDE = re.compile(r"\s?\([^()]*\)")
# A word stops at the Chinese "or" and never gives characters back, so a list has one reading.
_WORD = r"(?:(?!或)[\w+-])++"
_CHOICE = rf"""(?:'[^'\n]{{1,40}}'|"[^"\n]{{1,40}}"|`[^`\n]{{1,40}}`|{_WORD}(?:\.{_WORD})*+)"""
_JOINT = r"(?:,? (?:or|and) |, ?| ?\| ?|、|或)"
_LIST = rf"(?P<list>{_CHOICE}(?:{_JOINT}{_CHOICE})+)(?= ?(?:[.;。)\]\n]|$))"
_ANNOUNCED = re.compile(
    r"(?i)(?:\b(?:one of|either|must be|can be|(?:valid|allowed|possible|supported|accepted) "
    rf"\w+(?: are)?|options(?: are)?|choices(?: are)?)|可选值[为有]?|取值为?)[:： ]+[\[(]?{_LIST}"
)
_AFTER_COLON = re.compile(rf"(?:[:：] ?|\(){_LIST}")
_OPEN_ENDED = re.compile(
    r"(?i)\b(etc|others?|more|any|custom|common|typical|separated|list of|json)\b"
    r"|\b(yyyy|hh:mm|in the format|format of)|\.\.\.|…|等"
)
_SENTENCE_END = re.compile(r"(?<!e\.g)\. |\n|。")
_KIND_OF_THING = frozenset(
    {"type", "kind", "mode", "status", "state", "sort", "order", "direction", "level", "unit"}
    | {"priority", "severity", "visibility", "format", "method", "action", "scope", "channel", "by"}
)

_QUANTITIES = frozenset(
    {"count", "amount", "quantity", "qty", "limit", "offset", "price", "total", "age", "cents"}
    | {"percent", "percentage", "seconds", "minutes", "hours", "days", "ms", "latitude"}
    | {"longitude", "retries"}
)
_PAGING = (["page"], ["page", "size"], ["per", "page"], ["page", "number"], ["max", "results"])
_COUNTS = re.compile(r"(?i)(the )?((max(imum)?|min(imum)?|total) number of|how many)\b")
_MORE_THAN_DIGITS = re.compile(
    r"(?i)\b(cursor|token|opaque|title|name|url|suffix|units?|currency symbol|range)\b"
    r"|['\"`]\$?\d+ ?[a-z%]+['\"`]|\b\d+(px|ms|s|m|h|d|[kmg]i?b?)\b|\d:\d"
)


def missing_description(tool: Subject, _: Conventions) -> Problems:
    if not (tool.contract.description.strip() or tool.values[0].description):
        fix = "say what the tool does, and when to use it"
        yield Problem(tool.key("description"), "the tool has no description", fix)
    for _name, value in tool.parameters:
        if not (value.description or _is_constant(value) or _items_are_described(value)):
            yield about(value, "has no description", "say what it means, and where it comes from")


def pattern_without_example(tool: Subject, _: Conventions) -> Problems:
    for value in tool.values:
        patterned = [
            part for part in value.possible if part.get("pattern") not in (None, NOT_BLANK)
        ]
        if patterned and not value.is_choice and not _has_example(value):
            fix = 'add "examples" with a value that matches'
            at = Spot(patterned[0], ("pattern",))
            yield about(value, "has a pattern but no example", fix, at)


def choices_in_prose(tool: Subject, _: Conventions) -> Problems:
    for _name, value in tool.parameters:
        is_free = _is_plain_text(value) and not value.stated("pattern")
        if is_free and (listed := _listed_choices(value)):
            at = next(Spot(part) for part in value.possible if "description" in part)
            message = f"lists its choices only in prose: {shorten(list_values(listed), 200)}"
            yield about(value, message, 'state them in "enum", so that they are enforced', at)


def number_as_string(tool: Subject, _: Conventions) -> Problems:
    for _name, value in tool.parameters:
        if not (value.words and _is_plain_text(value)):
            continue
        text = value.description[:_READ]
        counts = value.words[-1] in _QUANTITIES or value.words in _PAGING or _COUNTS.match(text)
        # A pattern with a decimal point asks for exact decimals, which a JSON number cannot give.
        is_decimal = any("." in pattern for pattern in value.stated("pattern"))
        if counts and not is_decimal and not _MORE_THAN_DIGITS.search(text):
            fix = "use the type integer or number, with a minimum and a maximum"
            yield about(value, "is a quantity, but is typed as a string", fix)


def optional_without_default(tool: Subject, _: Conventions) -> Problems:
    for value in filter(_is_setting, _unexplained_optionals(tool)):
        yield about(value, "is optional, with no stated default", _STATE_A_DEFAULT)


def unexplained_optional(tool: Subject, _: Conventions) -> Problems:
    # In a search, optional text is a filter.
    if not _SEARCHES.isdisjoint(words(tool.contract.name)):
        return
    for value in _unexplained_optionals(tool):
        # A collection that is left out is an empty one.
        is_collection = value.kinds <= {"array", "object", "null"}
        if value.is_top_level and not (_is_setting(value) or is_collection):
            yield about(value, "is optional, with no stated default", _STATE_A_DEFAULT)


def _unexplained_optionals(tool: Subject) -> Iterator[Value]:
    # In a partial update, what is left out stays as it is.
    if not _UPDATES.isdisjoint(words(tool.contract.name)):
        return
    for name, value in tool.parameters:
        if value.required or value.stated("default") or _is_constant(value):
            continue
        # A list's records may simply lack a field, and a filter that is left out filters nothing.
        if value.is_in_collection or not _FILTERS.isdisjoint(value.words):
            continue
        if not (_WHEN_LEFT_OUT.search(value.description[:_READ]) or _is_ever_required(name, value)):
            yield value


def _is_setting(value: Value) -> bool:
    """Whether the tool must act on some value for it, sent or not. Text can simply be absent."""
    is_reference = not {"id", "number"}.isdisjoint(value.words[-1:])
    is_scalar = value.kinds <= {"boolean", "integer", "number", "null"}
    return (is_scalar or bool(value.stated("enum"))) and not is_reference


def _is_constant(value: Value) -> bool:
    return any(len(choices(part) or ()) == 1 for part in value.parts)


def _items_are_described(value: Value) -> bool:
    parts = (part for items in value.stated("items") for part in value.schema.conjuncts(items))
    return any(part.get("description", "").strip() for part in parts)


def _has_example(value: Value) -> bool:
    shown = [*value.stated("examples"), *value.stated("example"), *value.stated("default")]
    if any(shown) or _EXAMPLE.search(" ".join([value.description, *value.stated("x-message")])):
        return True
    # An example of a list shows its members too.
    return value.name is None and value.parent is not None and _has_example(value.parent)


def _is_plain_text(value: Value) -> bool:
    is_text = value.kinds - {"null"} == {"string"}
    return is_text and not (value.stated("enum") or value.stated("const") or value.stated("format"))


def _listed_choices(value: Value) -> list[str]:
    text = value.description[:_READ]
    names_a_kind = not _KIND_OF_THING.isdisjoint(value.words[-1:])
    for wording in (_ASIDE.sub("", text), text):
        for found in (*_ANNOUNCED.finditer(wording), *_AFTER_COLON.finditer(wording)):
            lead = _SENTENCE_END.split(wording[: found.start("list")])[-1]
            sentence = lead + wording[found.start("list") : found.end() + 3]
            if _EXAMPLE.search(sentence) or _OPEN_ENDED.search(sentence):
                continue
            listed = re.finditer(rf"({_CHOICE})(?:{_JOINT}|$)", found["list"])
            members = [member[1] for member in listed]
            bare = [member.strip("'\"`") for member in members]
            # Pieces of a syntax, such as `org:`, are not whole values.
            if any(member.endswith((":", "=")) for member in bare):
                continue
            # Bare words are as often kinds of value, as in "user: name or id".
            is_quoted = not set(bare) & set(members)
            if is_quoted or names_a_kind or (found.re is _ANNOUNCED and len(members) > 2):
                return bare
    return []


def _is_ever_required(name: str, value: Value) -> bool:
    """Whether a branch, or the presence of another property, can make it required."""
    holder = value.parent or value
    needs = [keys for by_key in holder.stated("dependentRequired") for keys in by_key.values()]
    return any(name in keys for keys in holder.stated("required") + needs)
