"""One way to drive every adapter. A host makes a call as a model would, and answers as a person.

`call` and `resume` give what the model was told, as a dict, or a `Pause`.
"""

import importlib
import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass
from typing import Any

from integrations.frameworks.shop import ALICE, Shop
from support.shared import ROOT

# Every scripted call has this id, as with servers that count from zero in each response.
CALL_ID = "call_0"
REASON = "Not today."
CHILD_ENV = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}

FRAMEWORKS = {
    "pydantic-ai": "integrations.frameworks.pydantic_host:PydanticHost",
    "openai-agents": "integrations.frameworks.agents_host:AgentsHost",
    "langchain": "integrations.frameworks.langchain_host:LangChainHost",
    "langchain-async": "integrations.frameworks.langchain_host:AsyncLangChainHost",
}
MCP_CLIENTS = {
    "mcp-stdio-2026": "integrations.frameworks.mcp_host:StdioHost",
    "mcp-stdio-2025": "integrations.frameworks.mcp_host:OlderStdioHost",
    "mcp-http-2026": "integrations.frameworks.mcp_host:HttpHost",
    "mcp-http-2025": "integrations.frameworks.mcp_host:OlderHttpHost",
}


@dataclass(frozen=True)
class Pause:
    """`shown` is what the person reads. `saved` is all that a resume needs, as JSON data."""

    shown: str
    pending_id: str
    saved: Any


class Host:
    def __init__(self, shop):
        self.shop = shop

    def close(self):
        self.shop.box.close()

    def approve_in_a_new_process(self, pause):
        kind = f"{type(self).__module__}:{type(self).__name__}"
        done = subprocess.run(
            [sys.executable, "-m", "integrations.frameworks.hosts", kind, self.shop.folder],
            input=json.dumps(asdict(pause)),
            env=CHILD_ENV,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])


class DirectHost(Host):
    """The Toolbox with no adapter: what the others are compared with."""

    def call(self, name, arguments):
        return self._seen(self.shop.box.call(name.replace("shop_", "shop/"), arguments, ALICE))

    def resume(self, pause, approve):
        decide = self.shop.box.confirm if approve else self.shop.box.reject
        return self._seen(decide(pause.pending_id, ALICE))

    def approve_in_a_new_process(self, pause):
        return self.resume(pause, True)

    def _seen(self, result):
        if result.code == "NEED_CONFIRM":
            return Pause(result.pending.preview.summary, result.pending.id, None)
        return result.to_dict()


def result_in(text):
    """A call that was still running when it was answered may have ended before the request."""
    return text.rpartition("now stands so: ")[2]


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def host_class(reference):
    module, _, name = reference.partition(":")
    return getattr(importlib.import_module(module), name)


if __name__ == "__main__":
    host = host_class(sys.argv[1])(Shop(sys.argv[2]))
    told = host.resume(Pause(**json.load(sys.stdin)), True)
    host.close()
    print(f"\n{json.dumps(told)}")
