"""`toolcheck pull` for an HTTP API: its list of tools is its OpenAPI document."""

import json
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ...._base.text.strings import shorten
from ...._contracts.loading.faults import Origin
from ...._contracts.loading.link import Library, LinkError, link
from ...._contracts.loading.load import Folder, read_contract
from ...._dev.findings import Finding
from ...._dev.importing.batch import Batch, Imported, SourceError
from ...._dev.importing.openapi import import_openapi, is_openapi
from ...._dev.importing.reading import read_values
from ...._dev.importing.selection import Selection
from ...._dev.importing.writing import plan_files
from ..compatibility import changes, finding
from ..failures import NotSent
from ..mcp.channel import Message
from ..pins import Pin, reviewable
from ..pulling import Planner, Pull
from ..settings import Upstream
from .fitting import misfits
from .routes import narrower, route_of

_SHARED = "_definitions.json"
_SCHEMAS = {"parameters": "inputSchema", "returns": "outputSchema"}


def plan_api_pull(upstream: Upstream, folder: Folder, homes: Mapping[str, str]) -> Pull:
    """Raises `NotSent` if the document cannot be read."""
    path = upstream.cwd / upstream.openapi
    own_headers = [*upstream.headers, *upstream.caller_headers, upstream.idempotency_header]
    try:
        with path.open("rb") as file:
            document = _finite(read_values(file, upstream.openapi)[0])
        if not is_openapi(document):
            raise SourceError(f"{upstream.openapi} is not an OpenAPI document")
        batch = import_openapi(document, path, _SHARED, Selection(), own_headers)
        return _ApiPlanner(upstream, folder, homes, batch).plan_all()
    except OSError as error:
        raise NotSent(f"{upstream.openapi}: {error.strerror}") from None
    except SourceError as error:
        raise NotSent(str(error)) from None


class _ApiPlanner(Planner):
    def __init__(
        self, upstream: Upstream, folder: Folder, homes: Mapping[str, str], batch: Batch
    ) -> None:
        super().__init__(upstream, folder, homes)
        self._batch = batch
        self._tools = {tool.name: tool for tool in batch.tools if not upstream.excludes(tool.name)}
        used = {name for tool in self._tools.values() for name in tool.uses}
        self.components = {name: batch.definitions[name] for name in sorted(used)}
        routes = {tool.name: route_of(tool.contents["x-openapi"]) for tool in batch.tools}
        excluded = {routes[name] for name in routes.keys() - self._tools.keys()}
        reachable = {found for name in self._tools for found in narrower(routes[name], excluded)}
        self.excluded_routes = tuple(sorted(reachable))
        self._libraries: dict[int, Library] = {}

    def plan_all(self) -> Pull:
        for note in self._batch.notes:
            self.report(finding("", "import-note", "info", note))
        for problem in self._batch.problems:
            if not self.upstream.excludes(problem.partition(" ")[0]):
                self.report(finding("", "tool-skipped", "info", problem))
        return self.plan({name: _pinned_form(tool) for name, tool in self._tools.items()})

    def changes(self, name: str, old: Pin, pinned: Message, live: Message) -> Iterable[Finding]:
        if pinned == live and old.components == self.components:
            return []
        return changes(
            name, self._linked(pinned, old.components), self._linked(live, self.components)
        )

    def write(self, tools: Mapping[str, Message]) -> set[str]:
        prefix, shared_file = self.upstream.prefix, f"{self.upstream.name}/{_SHARED}"
        new = [
            tool._replace(contents=tool.contents | {"name": prefix + name})
            for name, tool in self._tools.items()
            if name in tools
        ]
        # Import checks each contract, and adds to the shared file without changing what it holds.
        shared = (
            {_SHARED: self.folder.shared[shared_file]} if shared_file in self.folder.shared else {}
        )
        folder = Folder({}, shared, self.folder.library)
        plan = plan_files(replace(self._batch, tools=new), folder, ".json", force=False)
        for problem in plan.problems:
            fix = "Add it to the API's exclude, or write its contract by hand."
            self.block("", "tool-unusable", shorten(problem, 500), fix)
        if plan.kept:
            message = f"new contracts use definitions in {_SHARED} that differ from the document"
            self.report(
                finding("", "details-changed", "warning", message, "Compare it with the pin.")
            )
        written = set()
        for write in plan.writes:
            contents = json.loads(write.text)
            if write.file == _SHARED:
                self.pull.files[shared_file] = reviewable(contents)
            elif self.add_contract(contents):
                name = contents["name"]
                written.add(name.removeprefix(prefix))
                for note in write.notes:
                    self.report(finding(name, "import-note", "info", note))
                # Only its request and its arguments' names are needed, so no reference is followed.
                self.contracts[name] = read_contract(_outline(contents))
        return written

    def misfits(self, pin: Pin) -> Iterable[tuple[str, str]]:
        return misfits(self.upstream, pin, self.contracts)

    def _linked(self, tool: Message, components: Mapping[str, Any]) -> Message:
        """A pinned tool whose schemas hold the components that they reach."""
        if id(components) not in self._libraries:
            self._libraries[id(components)] = Library({_SHARED: {"$defs": components}})
        library, linked = self._libraries[id(components)], dict(tool)
        try:
            for key in tool.keys() & _SCHEMAS.values():
                linked[key] = link(tool[key], Origin("tool.json", ()), library).schema
        except LinkError:
            return tool  # the comparison then says that it cannot be read
        return linked


def _finite(document: Any) -> Any:
    """.NET writes its largest float rounded up, which reads as infinity. No pin can hold that."""
    largest = {"Infinity": sys.float_info.max, "-Infinity": -sys.float_info.max}
    return json.loads(json.dumps(document), parse_constant=largest.get)


def _pinned_form(tool: Imported) -> Message:
    stated = tool.contents
    return {
        "name": tool.name,
        "description": stated["description"],
        "annotations": {"readOnlyHint": stated["risk"] == "read"},
        "x-openapi": stated["x-openapi"],
        **{pinned: stated[key] for key, pinned in _SCHEMAS.items() if key in stated},
    }


def _outline(contents: Message) -> Message:
    parameters = {"properties": dict.fromkeys(contents["parameters"]["properties"], True)}
    return {"name": contents["name"], "parameters": parameters, "x-openapi": contents["x-openapi"]}
