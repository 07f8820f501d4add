"""A server's list of tools: all of its pages, and which tools in it are not meant for us."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeAlias

from ...._base.text.strings import as_json, shorten
from ..failures import ErrorReply, NotSent
from ..secrets import Secrets
from .channel import Message

#: Sends `tools/list` with these parameters.
GetPage: TypeAlias = Callable[[Message], Awaitable[Message]]

MAX_TOOLS = 10_000


async def read_list(get_page: GetPage, secrets: Secrets) -> dict[str, Message]:
    """The tools by name. Raises `UpstreamError` for a list that cannot be trusted."""
    tools: dict[str, Message] = {}
    async for page in _pages(get_page):
        listed = secrets.data(page.get("tools"))
        if not isinstance(listed, list):
            raise NotSent("its answer to tools/list holds no list of tools")
        for tool in listed:
            if not (isinstance(tool, dict) and isinstance(tool.get("name"), str)):
                raise NotSent("it lists a tool without a name")
            if tools.setdefault(tool["name"], tool) != tool:
                raise NotSent(f"it lists two tools named {shorten(as_json(tool['name']), 130)}")
        if len(tools) > MAX_TOOLS:
            raise NotSent(f"its list has over {MAX_TOOLS:,} tools")
    return tools


def hidden_from_models(tool: Message) -> str | None:
    """In MCP Apps, a tool can be a button of the server's own UI, which the host must hide."""
    match tool:
        case {"_meta": {"ui": {"visibility": list(audience)}}} if "model" not in audience:
            return 'its _meta.ui.visibility does not include "model"'
    return None


async def _pages(get_page: GetPage) -> AsyncIterator[Message]:
    """The protocol counts "" as a cursor, but some servers end their list with it. So it is
    followed, and the list has ended if the server then refuses it or starts again."""
    page, followed = await get_page({}), set[str]()
    yield page
    while (cursor := page.get("nextCursor")) is not None:
        if as_json(cursor) in followed:
            if as_json("") in followed:
                return
            raise NotSent("the pages of its list go round in a circle")
        followed.add(as_json(cursor))
        if len(followed) > MAX_TOOLS:
            raise NotSent(f"its list has over {MAX_TOOLS:,} pages")
        try:
            page = await get_page({"cursor": cursor})
        except ErrorReply:
            if cursor == "":
                return
            raise
        yield page
