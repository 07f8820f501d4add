"""A project's upstream contracts as tools."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import wait
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from ..._base.extras import require
from ..._base.text.strings import nearest
from ..._contracts.contract import Contract
from ..._contracts.loading.faults import ContractError, Fault
from ..._contracts.loading.load import Folder
from ..._contracts.tool import Tool
from .mcp.forwarding import Forwarder
from .mcp.servers import PinnedServer
from .pins import Pin, contracts_of, pin_file, read_pin
from .settings import Upstream

if TYPE_CHECKING:
    from .openapi.sending import Api, Sender

log = logging.getLogger("toolcheck.upstream")

Functions: TypeAlias = Mapping[str, Callable[..., Any]]


class UpstreamTools(list[Tool[Any]]):
    """A list of tools, and a context manager that stops their servers at its end."""

    def close(self) -> None:
        """Stop the servers now, and not at exit. A later call starts its server again."""
        wait([server.stop() for server in upstreams_in(self)])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def servers_of(tools: Iterable[Tool[Any]]) -> list[PinnedServer]:
    """The MCP servers behind these tools."""
    return [server for server in upstreams_in(tools) if isinstance(server, PinnedServer)]


def upstreams_in(tools: Iterable[Tool[Any]]) -> "list[PinnedServer | Api]":
    # Not by their classes, since that of an HTTP API needs an extra.
    servers: list[Any] = [getattr(tool.run, "server", None) for tool in tools]
    ours = (s for s in servers if isinstance(getattr(s, "upstream", None), Upstream))
    return list(dict.fromkeys(ours))


def build_tools(
    upstreams: Iterable[Upstream],
    folder: Folder,
    *,
    rules: Functions | None = None,
    conditions: Functions | None = None,
    previews: Functions | None = None,
    language: str = "en",
) -> UpstreamTools:
    """Raises `ContractError` for clashing names, and for functions that are missing or unused."""
    rules, conditions, previews = rules or {}, conditions or {}, previews or {}
    tools, faults = UpstreamTools(), list[Fault]()
    for upstream in upstreams:
        contracts, pin = contracts_of(folder, [upstream.name]), read_pin(folder, upstream.name)
        if pin is None and not (upstream.base_url and (contracts or not upstream.openapi)):
            log.warning(
                "the server %s has no pin, so no tools: run `toolcheck pull`", upstream.name
            )
            continue
        unwritten = pin.tools.keys() - pin.written if pin else ()
        faults += (
            Fault(folder.shared[pin_file(upstream.name)].shown, cause)
            for cause in clashes(upstream, unwritten, homes_of(folder))
        )
        for handler in _handlers(upstream, pin, contracts, language):
            contract = handler.contract
            named = (*contract.confirm_when, *contract.review_when)
            try:
                tool = Tool(
                    contract,
                    run=handler,
                    rules={rule: rules[rule] for rule in contract.rules if rule in rules},
                    conditions={key: conditions[key] for key in named if key in conditions},
                    preview=previews.get(contract.name),
                    _exact=bool(upstream.base_url),  # a request carries every digit of a decimal
                )
            except ContractError as error:
                module = "http" if upstream.base_url else "mcp"
                hint = f"rules and conditions are given to toolcheck.{module}.upstream_tools"
                faults += (Fault(fault.file, f"{fault.cause}; {hint}") for fault in error.faults)
            else:
                tools.append(tool)
    if not faults:
        faults += _unused("rule", rules, {rule for tool in tools for rule in tool.rules})
        faults += _unused("condition", conditions, {c for tool in tools for c in tool.conditions})
        faults += _unused("preview", previews, {tool.name for tool in tools})
    if faults:
        raise ContractError(faults)
    return tools


def _handlers(
    upstream: Upstream, pin: Pin | None, contracts: Mapping[str, Contract], language: str
) -> "list[Forwarder] | list[Sender]":
    served = [
        c for n, c in contracts.items() if not upstream.excludes(n.removeprefix(upstream.prefix))
    ]
    if pin and not upstream.base_url:
        server = PinnedServer(upstream, pin, contracts, language)
        return [Forwarder(server, contract) for contract in served]
    require("http", "httpx2")
    from .openapi.sending import Api, Sender

    api = Api(upstream, pin, contracts.values(), language)
    return [Sender(api, contract) for contract in served]


def homes_of(folder: Folder) -> dict[str, str]:
    """Each contract's file in the schemas folder, by its name without case."""
    contracts = folder.contracts.items()
    return {name.casefold(): c._source.document.file for name, c in contracts if c._source}


def clashes(upstream: Upstream, tools: Iterable[str], homes: Mapping[str, str]) -> Iterator[str]:
    """A sentence for each of the server's `tools` whose name a contract elsewhere has."""
    for tool in sorted(tools):
        file = homes.get((upstream.prefix + tool).casefold())
        if file and not file.startswith(f"{upstream.name}/") and not upstream.excludes(tool):
            yield (
                f"the tool {upstream.prefix}{tool} of {upstream.name} has the name of {file}: "
                f"set prefix or exclude under [tool.toolcheck.upstreams.{upstream.name}], "
                "and run `toolcheck pull`"
            )


def _unused(kind: str, given: Functions, used: set[str]) -> Iterator[Fault]:
    for name in (name for name in given if name not in used):
        hint = f"; did you mean {meant}?" if (meant := nearest(name, used)) else ""
        yield Fault("upstream_tools", f"no contract has a use for the {kind} {name}{hint}")
