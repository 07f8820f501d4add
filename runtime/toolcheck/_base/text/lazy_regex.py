"""Regular expressions that are compiled when they are first used.

Most processes use few of our patterns, and compiling them all would slow the start of each.
"""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        # Python comes here only for a missing attribute, so each method is fetched once.
        found = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, found)
        return found


def lazy_regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Use the result's own methods: functions such as `re.sub` do not take it."""
    return cast("re.Pattern[str]", _LazyPattern(pattern, flags))
