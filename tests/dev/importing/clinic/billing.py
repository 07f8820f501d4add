"""Billing, in the OpenAI Agents SDK."""

from __future__ import annotations

from decimal import Decimal
from typing import Annotated

from agents import Agent, RunContextWrapper, WebSearchTool, function_tool
from pydantic import Field

from .models import RAN, Address, Method, Money, Receipt, Services, receipt


async def is_large(ctx, arguments, call_id):
    return Decimal(str(arguments["amount"])) > 500


@function_tool(needs_approval=is_large)
def charge(ctx: RunContextWrapper[Services], amount: Money, method: Method) -> Receipt:
    """Charge an owner.

    :param amount: In euros.
    :param method: How they pay.
    """
    RAN.append("charge")
    return receipt(amount)


@function_tool(name_override="send_invoice")
async def invoice(
    to: Address, copies: int = Field(1, ge=1, le=3), rate: Decimal = Decimal("0.19")
) -> None:
    """Post an invoice."""
    RAN.append("send_invoice")


@function_tool(needs_approval=True)
def write_off(invoices: Annotated[list[int], Field(min_length=1, max_length=4)]) -> int:
    """Give up on unpaid invoices."""
    RAN.append("write_off")
    return len(invoices)


agent = Agent(name="billing", tools=[charge, invoice, write_off, WebSearchTool()])
