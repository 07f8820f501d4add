"""Choosing which tools to import."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ..._base.text.strings import nearest
from .batch import SourceError


@dataclass(frozen=True)
class Selection:
    """The tools with one of these names or tags; with neither, all. A name may hold `*`."""

    names: Sequence[str] = ()
    tags: Sequence[str] = ()

    def takes(self, names: Collection[str], tags: Collection[str] = ()) -> bool:
        """Whether a tool that is known by `names`, and has `tags`, is chosen."""
        is_named = any(_matches(name, wanted) for name in names for wanted in self.names)
        return is_named or any(tag in tags for tag in self.tags) or not (self.names or self.tags)

    def check(self, names: Collection[str], tags: Collection[str] = ()) -> None:
        """Raise `SourceError` for a name or tag that chooses none of the tools there are."""
        for kind, chosen, known in (("name", self.names, names), ("tag", self.tags, tags)):
            for wanted in chosen:
                if wanted in known or (kind == "name" and any(_matches(n, wanted) for n in known)):
                    continue
                hint = f"; did you mean {meant}?" if (meant := nearest(wanted, known)) else ""
                raise SourceError(f"no tool has the {kind} {wanted}{hint}")


def _matches(name: str, wanted: str) -> bool:
    return name == wanted or fnmatchcase(name, wanted)
