"""What one person has before them on the review page."""

import contextlib
from dataclasses import dataclass
from typing import Any

from .._store.records import digest
from .._toolbox import Toolbox
from .._values.context import Context
from .._values.results import Pending, UnavailableError

AUDIT_PERMISSION = "audit:read"


@dataclass(frozen=True, slots=True)
class Desk:
    person: Context
    pending: tuple[Pending, ...] = ()
    unsettled: tuple[Pending, ...] = ()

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

    @property
    def version(self) -> str:
        """Changes whenever the page would."""
        calls = [(call.id, call.stage) for call in (*self.pending, *self.unsettled)]
        return digest(self.owner, calls)[:16]


async def desk_of(box: Toolbox[Any], person: Context) -> Desk:
    """Raises `UnavailableError`."""
    unsettled = await box.aunsettled(person) if Desk(person).may_settle else []
    return Desk(person, tuple(await box.apending(person)), tuple(unsettled))


async def desk_or_empty(box: Toolbox[Any], person: Context) -> Desk:
    """For a page that needs only the counts, and is of use while the store is down."""
    with contextlib.suppress(UnavailableError):
        return await desk_of(box, person)
    return Desk(person)
