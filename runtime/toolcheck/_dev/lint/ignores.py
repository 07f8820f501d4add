"""`x-lint-ignore`: it covers the schema that holds it, all below, and what they refer to."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ..._contracts.loading.faults import Origin
from ..._contracts.schema.walk import Node, subschemas
from .subject import Problem, Subject
from .values import Spot

KEYWORD = "x-lint-ignore"


class Ignores:
    def __init__(self, tool: Subject) -> None:
        self._tool = tool
        self._exposed: dict[str, set[int]] = {}

    def cover(self, rule: str, problem: Problem) -> bool:
        if rule in self._tool.source.lint_ignore:
            return True
        if rule == "hidden-text":
            # Whoever poisoned an imported schema could have put the ignore into it as well.
            return False
        if rule in self._written_around(self._tool.origin(problem.at)):
            return True
        if rule not in self._named_in_schemas:
            return False
        concerned = [problem.at.node] if isinstance(problem.at, Spot) else []
        concerned += problem.about.parts if problem.about else []
        return not self._exposed_to(rule).issuperset(map(id, concerned))

    @cached_property
    def _named_in_schemas(self) -> set[str]:
        return {rule for _, part in self._tool.parts for rule in part.get(KEYWORD, ())}

    def _written_around(self, origin: Origin) -> Iterator[str]:
        """Linking leaves behind what surrounds a definition, so this reads the file."""
        document = self._tool.document(origin)
        holder: Any = document.value if document else None
        for step in origin.path:
            if isinstance(holder, dict) and isinstance(holder.get(KEYWORD), dict):
                yield from holder[KEYWORD]
            try:
                holder = holder[step]
            except (LookupError, TypeError):
                return

    def _exposed_to(self, rule: str) -> set[int]:
        """The schema objects that can be reached without passing an ignore of `rule`."""
        if rule not in self._exposed:
            exposed = self._exposed[rule] = set()
            for schema in self._tool.schemas.values():
                queue: list[Node] = [schema.root]
                for node in queue:
                    if isinstance(node, bool) or id(node) in exposed:
                        continue
                    if rule not in node.get(KEYWORD, ()):
                        exposed.add(id(node))
                        queue += [sub for path, sub in subschemas(node) if path[0] != "$defs"]
                        queue += [schema.target(node)] if "$ref" in node else []
        return self._exposed[rule]
