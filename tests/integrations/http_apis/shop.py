"""An order service. A refund's `reason` can tell it to fail, which it does after it has acted."""

import asyncio
import json
import os
import signal
import socket
import sys
from decimal import Decimal
from typing import Annotated

import uvicorn
from fastapi import FastAPI, Header, HTTPException, Response
from pydantic import BaseModel, Field

app = FastAPI(title="Shop")


class Order(BaseModel):
    id: str
    customer_id: str
    paid: float


class Refund(BaseModel):
    amount: Decimal = Field(gt=0)
    reason: str = ""


ORDERS = {
    "A1": Order(id="A1", customer_id="alice", paid=50.3),
    "B2": Order(id="B2", customer_id="bob", paid=20),
}


def record(refund):
    with open(sys.argv[2], "a") as journal:
        print(json.dumps(refund), file=journal)


@app.get("/orders/{order_id}", operation_id="get_order")
async def get_order(order_id: str) -> Order:
    if order_id not in ORDERS:
        raise HTTPException(404, "No such order.")
    return ORDERS[order_id]


@app.post("/orders/{order_id}/refunds", operation_id="refund_order")
async def refund_order(
    order_id: str,
    refund: Refund,
    x_user_id: Annotated[str, Header()],
    idempotency_key: Annotated[str, Header()],
):
    await get_order(order_id)
    done = {"order_id": order_id, "amount": str(refund.amount), "user": x_user_id}
    record(done | {"key": idempotency_key})
    match refund.reason:
        case "die":
            os.kill(os.getpid(), signal.SIGKILL)
        case "hang":
            await asyncio.Event().wait()
        case "redirect":
            return Response(status_code=307, headers={"location": f"/orders/{order_id}/refunds"})
        case "502":
            return Response(status_code=502)
    return done


if __name__ == "__main__":
    listener = socket.socket(fileno=int(sys.argv[1]))
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
