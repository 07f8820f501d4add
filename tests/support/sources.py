"""Conversations in each provider's shape, and asking whether one gives a value a source."""

from toolcheck._contracts.schema.schema import Schema
from toolcheck._guard.checks.sources.check import SourceCheck
from toolcheck._providers.answers import text_message

from support.replies import response_of
from support.tools import closed


def has_source(talk, value, *sources, tools=()):
    check = SourceCheck(Schema(closed(v={"x-from": list(sources or ["user", "*"])})))
    return not check.unsourced({"v": value}, talk, tools)


def user(target, text):
    return text_message(target, text)


def own_messages(target, response):
    """The model's turn, as a host adds it to its messages."""
    if target in ("openai", "deepseek"):
        return [response["choices"][0]["message"]]
    if target == "openai-responses":
        return response["output"]
    if target == "anthropic":
        return [{"role": "assistant", "content": response["content"]}]
    if target == "gemini":
        return [response["candidates"][0]["content"]]
    return [response["output"]["message"]] if target == "bedrock" else [response]


def exchange(box, target, caller, *calls, **options):
    """The reply to a model that makes these calls, and the messages of both."""
    response = response_of(target, *calls)
    reply = box.respond(target, response, caller, **options)
    return reply, [*own_messages(target, response), *reply.messages]
