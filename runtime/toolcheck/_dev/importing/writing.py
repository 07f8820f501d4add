"""Planning the files of an import, against what the schemas folder holds already."""

import json
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from ..._base.text.yamltext import YamlError, dump_yaml, parse_yaml
from ..._contracts.loading.faults import ContractError, Document
from ..._contracts.loading.files import is_yaml
from ..._contracts.loading.link import Library
from ..._contracts.loading.load import Folder, link_contract
from ..._contracts.schema.walk import rebuild
from ..codegen.naming import identifier
from .batch import Batch, Imported, SourceError, Unsupported
from .losses import comment_losses, contract_losses, losses


class Write(NamedTuple):
    """A file to write, by its path in the schemas folder, and what to tell the developer."""

    file: str
    text: str
    notes: tuple[str, ...] = ()
    losses: tuple[str, ...] = ()


@dataclass
class Plan:
    """`kept` holds the files that exist and stay, each with what `--force` would lose."""

    writes: list[Write] = field(default_factory=list)
    kept: list[tuple[str, Write]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def shared_file_for(title: str, folder: Folder, suffix: str) -> str:
    """The shared file for one source: the one that an earlier import wrote, if there is one."""
    stem = "_" + identifier(title[:60], "api").strip("_")
    earlier = (file for file in folder.shared if file.rpartition(".")[0] == stem)
    return next(earlier, stem + suffix)


def plan_files(batch: Batch, folder: Folder, suffix: str, *, force: bool) -> Plan:
    """The files to write. Each contract is checked first, so the folder still loads afterwards."""
    plan, seen, used = Plan(), set(), set[str]()
    existing = {
        identifier(name, "tool"): contract._source.document
        for name, contract in folder.contracts.items()
        if contract._source
    }
    files = {document.file.casefold() for document in existing.values()}
    names = {name.casefold(): name for name in folder.contracts}
    shared = _shared_after(batch, folder, force)
    library = Library({file: document.value for file, document in shared.items()})
    for tool in batch.tools:
        stem = identifier(tool.name, "tool")
        old = existing.get(stem)
        file = old.file if old else stem + suffix
        contents = _placed(tool, file, batch.shared_file)
        if stem in seen:
            plan.problems.append(f"{tool.name}: an earlier entry has this name too")
        elif not old and (other := names.get(tool.name.casefold())):
            plan.problems.append(f"{tool.name}: it differs from {other} only in case")
        elif not old and file.casefold() in files:
            plan.problems.append(f"{tool.name}: {file} holds another tool; rename that file")
        elif faults := _faults(file, contents, shared, library):
            plan.problems += [f"{tool.name}: {fault}" for fault in faults]
        elif (write := _write(plan, tool, file, contents, old)) and old and not force:
            plan.kept.append((tool.name, write))
        elif write:
            plan.writes.append(write)
            used |= tool.uses
        seen.add(stem)
        names[tool.name.casefold()] = tool.name
    try:
        _plan_shared(plan, batch, folder, used, force)
    except Unsupported as reason:
        raise SourceError(str(reason)) from None
    return plan


def _write(
    plan: Plan, tool: Imported, file: str, contents: dict[str, Any], old: Document | None
) -> Write | None:
    """One contract's file, or None and a problem in `plan` if its format cannot hold it."""
    lost = tuple(contract_losses(old, contents)) if old else ()
    try:
        return Write(file, _text(file, contents), tool.notes, lost)
    except Unsupported as reason:
        plan.problems.append(f"{tool.name}: {reason}")
        return None


def _shared_after(batch: Batch, folder: Folder, force: bool) -> dict[str, Document]:
    if not batch.definitions:
        return folder.shared
    value = _merged(folder.shared.get(batch.shared_file), batch.definitions, force)
    return {**folder.shared, batch.shared_file: _document(batch.shared_file, value)}


def _merged(old: Document | None, definitions: dict[str, Any], force: bool) -> dict[str, Any]:
    value = old.value if old else {}
    if not isinstance(value, dict):
        raise SourceError(f"{old and old.shown} is in the way of the shared definitions")
    before = value.get("$defs", {})
    taken = {name: node for name, node in definitions.items() if force or name not in before}
    return {**value, "$defs": {**before, **taken}}


def _plan_shared(plan: Plan, batch: Batch, folder: Folder, used: set[str], force: bool) -> None:
    """New definitions are added. One that exists may have been tightened, so it needs `force`."""
    file, old = batch.shared_file, folder.shared.get(batch.shared_file)
    definitions = {name: node for name, node in batch.definitions.items() if name in used}
    if not definitions:
        return
    value = _merged(old, definitions, force)
    if not old:
        plan.writes.insert(0, Write(file, _text(file, value)))
        return
    lost = tuple(losses(old.value, _merged(old, definitions, force=True)))
    if lost and not force:
        what = "shared definitions that differ (for another source, give --shared NAME)"
        plan.kept.append((what, Write(file, "", losses=lost)))
    if value == old.value:
        return
    lost = lost if force else ()
    text = _appended(old, value)
    if text is None:
        text, lost = _text(file, value), (*lost, *comment_losses(old))
    plan.writes.insert(0, Write(file, text, losses=lost))


def _appended(old: Document, value: dict[str, Any]) -> str | None:
    """A YAML file with the new definitions at its end, which keeps its comments; if that works."""
    added = {k: v for k, v in value["$defs"].items() if k not in old.value.get("$defs", ())}
    if not (added and is_yaml(old.file)):
        return None
    try:
        text = old.text.rstrip("\n") + "\n" + dump_yaml({"$defs": added}).partition("\n")[2]
        return text if parse_yaml(text.encode())[0] == value else None
    except YamlError:
        return None


def _placed(tool: Imported, file: str, shared_file: str) -> dict[str, Any]:
    """The contents for `file`. A reference is relative, and the file may be in a subfolder."""
    way_up = "../" * (len(PurePosixPath(file).parts) - 1)
    if not (way_up and tool.uses):
        return tool.contents

    def moved(node: Any) -> Any:
        node = rebuild(node, lambda _, child: moved(child))
        if isinstance(node, dict) and node.get("$ref", "").startswith(shared_file):
            node["$ref"] = way_up + node["$ref"]
        return node

    return {k: moved(v) if k in ("parameters", "returns") else v for k, v in tool.contents.items()}


def _faults(
    file: str, contents: dict[str, Any], shared: dict[str, Document], library: Library
) -> list[str]:
    try:
        json.dumps(contents, allow_nan=False)
    except ValueError:
        return ["a number in it is too large"]
    try:
        link_contract(_document(file, contents), "tool", shared, library)
    except ContractError as error:
        return [f"{fault.path}: {fault.cause}" for fault in error.faults]
    return []


def _document(file: str, value: Any) -> Document:
    text = json.dumps(value)
    return Document(file, file, text, json.loads(text))


def _text(file: str, value: Any) -> str:
    if not is_yaml(file):
        return json.dumps(value, indent=2, ensure_ascii=False) + "\n"
    try:
        return dump_yaml(value)
    except YamlError as error:
        raise Unsupported(f"as YAML, {file} {error}: write it as JSON") from None
