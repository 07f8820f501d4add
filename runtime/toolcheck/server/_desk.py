"""What the top of every page says to one person: who they are, and how much waits for them."""

import contextlib
from dataclasses import dataclass
from typing import Any

from .._base.values.context import Context
from .._base.values.results import UnavailableError
from .._guard.toolbox import Toolbox
from .._store.records import digest

AUDIT_PERMISSION = "audit:read"

_MAX_COUNT = 99


@dataclass(frozen=True, slots=True)
class Desk:
    person: Context
    to_decide: str = ""
    to_settle: str = ""

    @property
    def may_audit(self) -> bool:
        return AUDIT_PERMISSION in self.person.permissions

    @property
    def may_settle(self) -> bool:
        return any(name.startswith("settle:") for name in self.person.permissions)

    @property
    def owner(self) -> str:
        """Lets an open page notice that someone else has signed in since."""
        return digest(self.person.tenant_id, self.person.user_id)[:16]


async def desk_of(box: Toolbox[Any], person: Context) -> Desk:
    """While the store is down there are no counts, and pages that need no store still work."""
    with contextlib.suppress(UnavailableError):
        pending = await box.apending(person, limit=_MAX_COUNT + 1)
        unsettled = await box.aunsettled(person, limit=_MAX_COUNT + 1)
        return Desk(person, _count(len(pending)), _count(len(unsettled)))
    return Desk(person)


def _count(found: int) -> str:
    return f"{_MAX_COUNT}+" if found > _MAX_COUNT else str(found or "")
