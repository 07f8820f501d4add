from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Literal
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

# The name of each tool whose function was reached, which is how a test learns the verdict.
RAN = []

Money = Annotated[Decimal, Field(gt=0, le=5000, decimal_places=2)]


@dataclass
class Services:
    branch: str = "north"


class Species(StrEnum):
    CAT = "cat"
    DOG = "dog"


class Address(BaseModel):
    """Where an owner lives."""

    street: str = Field(min_length=1, max_length=40)
    postcode: str = Field(pattern=r"^[0-9]{5}$")
    floor: int | None = Field(None, ge=0, le=30)

    @field_validator("street")
    @classmethod
    def no_post_box(cls, street):
        if "PO Box" in street:
            raise ValueError("no post boxes")
        return street


class Stay(BaseModel):
    """Board an animal."""

    model_config = ConfigDict(extra="forbid")

    pet_id: UUID
    first_day: date
    last_day: date
    meals: Literal[1, 2, 3] = 2

    @model_validator(mode="after")
    def ends_after_it_starts(self):
        if self.last_day < self.first_day:
            raise ValueError("ends before it starts")
        return self


class Card(BaseModel):
    kind: Literal["card"] = "card"
    last_four: str = Field(pattern=r"^[0-9]{4}$")


class Transfer(BaseModel):
    kind: Literal["transfer"] = "transfer"
    iban: str = Field(min_length=15, max_length=34)


Method = Annotated[Card | Transfer, Field(discriminator="kind")]


class Receipt(BaseModel):
    number: UUID
    amount: Decimal
    issued_at: datetime


def receipt(amount):
    return Receipt(number=UUID(int=7), amount=amount, issued_at=datetime(2026, 3, 1, 9, 30))
