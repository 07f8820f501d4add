"""The front desk, in pydantic-ai."""

from datetime import datetime, time
from typing import Annotated
from uuid import UUID

from pydantic import Field
from pydantic_ai import Agent, RunContext

from .models import RAN, Money, Receipt, Services, Species, Stay, receipt

agent = Agent(deps_type=Services)


@agent.tool
def book_visit(
    ctx: RunContext[Services],
    pet_id: UUID,
    starts_at: datetime,
    minutes: Annotated[int, Field(ge=10, le=120, multiple_of=5)] = 20,
    remind_at: time | None = None,
) -> str:
    """Book a visit.

    Args:
        pet_id: The animal.
        starts_at: When the visit starts.
        minutes: How long it takes.

    Returns:
        The booking's number.
    """
    RAN.append("book_visit")
    return "B1"


@agent.tool_plain
def board(stay: Stay) -> bool:
    RAN.append("board")
    return True


@agent.tool_plain(requires_approval=True, timeout=15)
async def refund(invoice: Annotated[str, Field(pattern=r"^I[0-9]{4}$")], amount: Money) -> Receipt:
    """Refund part of an invoice."""
    RAN.append("refund")
    return receipt(amount)


@agent.tool_plain
def count_patients(species: set[Species], /, *, chipped: bool = True) -> dict[str, int]:
    """Count the patients of each species."""
    RAN.append("count_patients")
    return dict.fromkeys(species, 1)
