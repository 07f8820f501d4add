"""The patients' records, in FastMCP."""

from datetime import date
from typing import Annotated

from fastmcp import Context, FastMCP
from fastmcp.dependencies import Depends
from pydantic import UUID4, BaseModel, Field, HttpUrl

from .models import RAN, Address, Services, Species

server, lab = FastMCP("records"), FastMCP("lab")


class Pet(BaseModel):
    name: str
    species: Species
    mother: "Pet | None" = None


@server.tool(annotations={"readOnlyHint": True}, tags={"search"})
def find_pets(
    name: Annotated[str, "Part of the name."],
    ctx: Context,
    species: Species | None = None,
    limit: Annotated[int, Field(ge=1, le=50)] = 10,
) -> list[Pet]:
    """Search the records."""
    RAN.append("find_pets")
    return [Pet(name=name, species=Species.CAT)]


@server.tool(annotations={"destructiveHint": False})
def register(pet: Pet, home: Address, services: Services = Depends(Services)) -> Pet:  # noqa: B008
    """Add a patient."""
    RAN.append("register")
    return pet


@lab.tool
def attach(sample: UUID4, report: HttpUrl, taken: Annotated[date, Field(ge=date(2020, 1, 1))]):
    """Attach a report to a sample."""
    RAN.append("lab_attach")


server.mount(lab, namespace="lab")
