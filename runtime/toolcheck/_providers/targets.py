"""The table of providers. To add one, write its module in `formats` and list it here."""

from typing import Literal, TypeAlias

from .formats import anthropic, bedrock, gemini, mcp, openai_chat, openai_responses
from .target import Target

TargetName: TypeAlias = Literal[
    "openai", "openai-responses", "deepseek", "anthropic", "gemini", "bedrock", "mcp"
]

TARGETS: dict[str, Target] = {
    target.name: target
    for target in (
        openai_chat.OPENAI,
        openai_responses.RESPONSES,
        openai_chat.DEEPSEEK,
        anthropic.ANTHROPIC,
        gemini.GEMINI,
        bedrock.BEDROCK,
        mcp.MCP,
    )
}


def target_named(name: str) -> Target:
    if name not in TARGETS:
        raise ValueError(f"unknown target {name!r}; the targets are {', '.join(TARGETS)}")
    return TARGETS[name]
