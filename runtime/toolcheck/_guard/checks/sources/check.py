"""`x-from`: which marked values in a call have none of their sources."""

from collections.abc import Collection
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ...._audit.masking.masker import Masker
from ...._base.text.decimals import as_parsed
from ...._base.text.jsontext import JsonPath
from ...._base.text.messages import say
from ...._base.text.strings import as_json, printable, shorten
from ...._base.values.results import Violation
from ...._contracts.schema.schema import Schema
from ...titles import title_of
from .marks import Marks
from .results import spelling
from .transcript import Transcript
from .wording import MAX_STEPS


@dataclass(frozen=True, slots=True)
class Unsourced:
    """A value without a source. `path` is fit to be shown, and `json_path` leads to the value."""

    path: str
    json_path: JsonPath
    value: str | int | float = field(repr=False)
    sources: tuple[str, ...]
    was_echoed: bool = False
    #: What a person calls the argument, if its contract declares it.
    title: str | None = None

    def violation(self, language: str) -> Violation:
        """What the model is told. It does not repeat the value."""
        ways = [say("source.ask", language)] if "user" in self.sources else []
        if self.was_echoed:  # the model has looked it up, and must not be sent round again
            ways.append(say("source.echoed", language))
        elif "*" in self._tools:
            ways.append(say("source.look_up", language))
        elif self._tools:
            ways.append(say("source.look_up_with", language, tools=", ".join(self._tools)))
        advice = say("source.or", language).join(ways)
        return Violation(self.path, "x-from", say("source.missing", language, advice=advice))

    def reason(self, language: str, shown: Any) -> str:
        """What the person who decides is told. `shown` is the value, or its masked form."""
        names = {"user": say("source.user", language), "*": say("source.any_tool", language)}
        tools = (printable(source.partition("#")[0]) for source in self.sources)
        sources = dict.fromkeys(
            names.get(tool) or say("source.tool", language, tool=tool) for tool in tools
        )
        return say(
            "source.reason",
            language,
            title=self.title or self.path,
            value=shorten(as_json(shown), 200),
            sources=say("source.or", language).join(sources),
        )

    @property
    def _tools(self) -> list[str]:
        tools = (printable(source.partition("#")[0]) for source in self.sources if source != "user")
        return list(dict.fromkeys(tools))


class SourceCheck:
    """The `x-from` marks of one tool's parameters."""

    def __init__(self, schema: Schema) -> None:
        self._marks = Marks(schema, "x-from", exempt_defaults=True)
        self.applies = self._marks.applies
        self._masker = Masker(schema) if self.applies else None

    def unsourced(
        self, arguments: Any, conversation: Transcript | None, tools: Collection[str] = ()
    ) -> tuple[Unsourced, ...]:
        """The values that lack a source, in valid arguments without their defaults.

        `tools` names all tools, so that one whose name was changed for export is not taken for
        another.
        """
        if self._masker is None:
            return ()
        missing = []
        index = None if conversation is None else conversation._index
        last_step = index.steps + MAX_STEPS if index else 0
        for path, sent, sources in self._marks.find(arguments):
            # With rich types, an integer that was written as `5.0` is still a Decimal here.
            value = as_parsed(sent) if isinstance(sent, Decimal) else sent
            text = value if type(value) is str else spelling(value)
            for source in sources:
                if index and index.steps <= last_step and index.holds(source, text, tools):
                    break
            else:
                echoed = index is not None and any(index.was_echoed(s, text) for s in sources)
                shown = self._masker.show_path(path)
                title = title_of(self._masker.root, path)
                missing.append(Unsourced(shown, path, value, sources, echoed, title))
        return tuple(missing)
