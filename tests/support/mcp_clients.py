"""The official MCP clients, each of which lists the tools and then makes some calls."""

import asyncio
import json
import subprocess
from pathlib import Path

from mcp import Client

from support import npm

CLIENTS = ("python-2025", "python-2026", "typescript-1", "typescript-2")
PINS = ("@modelcontextprotocol/sdk@1.32.3", "@modelcontextprotocol/client@2.6.0")


def converse(client, server, calls=()):
    """The tools and the results, as JSON. Each result also has its `progress` steps."""
    language, _, version = client.partition("-")
    if language == "python":
        return asyncio.run(_in_python("legacy" if version == "2025" else "auto", server, calls))
    plan = {
        "folder": str(npm.install(*PINS)),
        "major": int(version),
        "server": server.model_dump(
            mode="json", include={"command", "args", "env", "cwd"}, exclude_none=True
        ),
        "calls": calls,
    }
    program = ["node", Path(__file__).with_name("mcp_client.mjs")]
    done = subprocess.run(
        program, input=json.dumps(plan), capture_output=True, text=True, check=False, timeout=600
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert not [result for result in seen["results"] if "thrown" in result]
    return seen["tools"], seen["results"]


async def _in_python(mode, server, calls):
    async with Client(server, mode=mode) as client:
        tools, results = (await client.list_tools()).tools, []
        for name, arguments in calls:
            steps = []

            async def note(progress, total, message, steps=steps):
                steps.append(progress)

            result = await client.call_tool(name, arguments, progress_callback=note)
            results.append({**_as_json(result), "progress": steps})
        return [*map(_as_json, tools)], results


def _as_json(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
