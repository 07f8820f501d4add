"""The chat loop as a project's settings and the environment configure it."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._base.values.context import Context
from .._guard.toolbox import Toolbox
from .._project.settings import Project, ProjectError

if TYPE_CHECKING:
    from ..chat import Chat

_ENDPOINT = {"model": str, "base_url": str, "api_key_env": str, "max_retries": int}
_LOOP = {"system_prompt": str, "max_rounds": int, "strict": bool, "target": str, "stream": bool}


def chat_maker(
    project: Project, *, model: str | None = None, base_url: str | None = None, stream: bool = False
) -> "Callable[[Toolbox[Any], Context], Chat] | None":
    """A function that starts a conversation, or None if no model is configured.

    `stream` is the default for the setting of that name.
    """
    kinds = _ENDPOINT | _LOOP
    settings = project.table("chat", kinds)
    for key, value in settings.items():
        if type(value) is not kinds[key]:
            raise ProjectError(f"tool.toolcheck.chat.{key} must be of type {kinds[key].__name__}")
    if settings.get("target", "openai") not in ("openai", "deepseek"):
        raise ProjectError("tool.toolcheck.chat.target must be openai or deepseek")
    for key, given in (("model", model), ("base_url", base_url)):
        if value := given or os.environ.get(f"TOOLCHECK_{key.upper()}"):
            settings[key] = value
    if not settings.get("model"):
        return None
    from ..chat import Chat, Endpoint

    endpoint = Endpoint(**{key: settings[key] for key in _ENDPOINT if key in settings})
    loop: dict[str, Any] = {"stream": stream}
    loop |= {key: settings[key] for key in _LOOP if key in settings}
    return lambda box, ctx: Chat(box, ctx, endpoint, **loop)
