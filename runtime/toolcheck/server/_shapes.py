"""The API's bodies, and how OpenAPI describes them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from .._base.values.results import Pending, Repair, Violation
from ._answers import STATUSES

MAX_REASON = 2000
CONVERSATION_ID = r"^[A-Za-z0-9_-][A-Za-z0-9_.:-]{0,127}$"


class _Sent(BaseModel):
    # A stray key such as `user_id` is an error, so that nobody believes it had an effect.
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Reason(_Sent):
    reason: Annotated[str, Field(max_length=MAX_REASON)] | None = None


class Settlement(Reason):
    done: bool = Field(description="Whether the action took place.")


Arguments = Annotated[
    dict[str, Any] | str, Field(description="An object, or the JSON text of one.")
]


class Amendment(Reason):
    arguments: Arguments


class InConversation(_Sent):
    messages: list[dict[str, Any]] = Field(
        description="The conversation so far, in the target's format."
    )


class CallInConversation(InConversation):
    name: str = Field(description="The tool's name in its contract.")
    arguments: Arguments = {}


class ResponseInConversation(InConversation):
    response: Any = Field(description="The provider's response, unchanged.")


class ChatMessage(_Sent):
    message: Annotated[str, Field(pattern=r"\S")] | None = Field(
        None, description="What the user said. Leave it out to go on after a decision."
    )
    conversation_id: Annotated[str, Field(pattern=CONVERSATION_ID)] | None = Field(
        None, description="Chosen by the client. With it, the service keeps the history."
    )


class PendingReference(BaseModel):
    id: str
    stage: Literal["confirm", "review"]
    expires_at: datetime
    reasons: list[str] = Field(description="Why the call waits, with sensitive values masked.")
    needs_review: bool = Field(description="Whether a second person must approve it.")
    changed: list[str] = Field([], description="The arguments that amendments have changed.")
    budgets_used: dict[str, str] = Field({}, description="To send back with a confirmation.")


class Result(BaseModel):
    """The required members are for the model. The others are for the host, where they apply."""

    success: bool
    code: str
    message: str
    data: Any
    errors: list[str]
    trace_id: str
    violations: list[Violation] = []
    repairs: list[Repair] = []
    retryable: bool = False
    needs: Literal["confirm", "review"] | None = Field(
        None, description="After a check: what the call would wait for, if it were made."
    )
    call_id: str | None = Field(None, description="The call's id, if it is stored.")
    took_effect: bool | None = Field(None, description="Whether this decision changed the call.")
    pending: PendingReference | None = None


class ToolResult(Result):
    tool: str


class Reply(BaseModel):
    messages: list[dict[str, Any]] = Field(description="To send back to the provider.")
    results: list[ToolResult]


class ChatAnswer(BaseModel):
    answer: str
    stopped: Literal["answered", "paused", "rounds", "refused", "cut_off"]
    results: list[ToolResult]
    pending: list[Pending]


class Conversation(BaseModel):
    messages: list[dict[str, Any]] = Field(description="In OpenAI's Chat Completions format.")
    pending: list[Pending]


class Health(BaseModel):
    status: Literal["ok"]


def results(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Responses whose body is a result, each described by the codes that it can carry."""
    return {
        status: {
            "model": Result,
            "description": ", ".join(code for code in STATUSES if STATUSES[code] == status),
        }
        for status in sorted(statuses)
    }


def takes(body: type[BaseModel] | str, *, required: bool = True) -> dict[str, Any]:
    """A request body, as a model or a description. FastAPI's own parsing is not strict enough."""
    schema = {"description": body} if isinstance(body, str) else body.model_json_schema()
    content = {"application/json": {"schema": {"type": "object", **schema}}}
    return {"requestBody": {"required": required, "content": content}}
