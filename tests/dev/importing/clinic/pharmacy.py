"""The pharmacy, in LangChain."""

from typing import Annotated, Literal

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import BaseTool, InjectedToolCallId, tool
from pydantic import AfterValidator, BaseModel, Field

from .models import RAN, Address


def is_stocked(drug):
    if drug == "unobtainium":
        raise ValueError("not stocked")
    return drug


@tool
def prescribe(
    drug: Annotated[str, Field(max_length=20), AfterValidator(is_stocked)],
    dose: tuple[float, Literal["mg", "ml"]],
    call_id: Annotated[str, InjectedToolCallId],
) -> str:
    """Write a prescription.

    Parameters
    ----------
    drug : str
        The name on the box.
    """
    RAN.append("prescribe")
    return "P1"


class Order(BaseModel):
    boxes: dict[Annotated[str, Field(pattern="^[a-z]+$")], Annotated[int, Field(gt=0)]]
    deliver_to: Address | None = Field(None, alias="deliverTo", description="Else the clinic.")


@tool("order_stock", args_schema=Order, response_format="content_and_artifact")
def order(boxes, deliver_to=None) -> tuple[int, bytes]:
    """Order from the wholesaler."""
    RAN.append("order_stock")
    return sum(boxes.values()), b"%PDF"


class StockLevel(BaseTool):
    name: str = "stock_level"
    description: str = "How many boxes are left."

    def _run(self, drug: str, shelf: int = 1) -> int:
        RAN.append("stock_level")
        return 3


tools = [prescribe, order, StockLevel()]
approval = HumanInTheLoopMiddleware({"prescribe": True, "order_stock": False})
agent = create_agent(FakeListChatModel(responses=[""]), tools, middleware=[approval])
