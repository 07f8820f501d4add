"""How the generated package on disk differs from its contracts, and bringing it up to date."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..._contracts.contract import Contract
from ..._contracts.loading.faults import ContractError, Fault
from .header import digest_in, has_rich_header, is_ours, our_files, read_source
from .naming import module_names


@dataclass(frozen=True)
class Drift:
    file: str
    on_disk: str | None
    wanted: str | None

    @property
    def kind(self) -> Literal["missing", "left over", "changed"]:
        return "missing" if self.on_disk is None else "changed" if self.wanted else "left over"

    def diff(self, folder: str) -> Iterable[str]:
        before, after = ((text or "").split("\n") for text in (self.on_disk, self.wanted))
        name = f"{folder}/{self.file}"
        return difflib.unified_diff(before, after, f"a/{name}", f"b/{name}", lineterm="")


def find_drift(package: Path, wanted: Mapping[str, str]) -> list[Drift]:
    """Raises `ContractError` if a file that is not ours stands where one of ours belongs."""
    on_disk, faults = our_files(package), []
    for name in wanted.keys() - on_disk.keys():
        if (package / name).exists() and read_source(package / name).strip():
            cause = "is in the way, and has no toolcheck header: move it or delete it"
            faults.append(Fault(f"{package.name}/{name}", cause))
    if faults:
        raise ContractError(faults)
    names = sorted(on_disk.keys() | wanted.keys())
    found = (Drift(name, on_disk.get(name), wanted.get(name)) for name in names)
    return [drift for drift in found if drift.on_disk != drift.wanted]


def remove_drift(package: Path, drifts: Iterable[Drift]) -> None:
    package.mkdir(parents=True, exist_ok=True)
    for drift in drifts:
        path = package / drift.file
        if drift.wanted is None:
            path.unlink()
        else:
            path.write_bytes(drift.wanted.encode())
        # Python would trust bytecode from the same second, if the size had not changed either.
        for compiled in package.glob(f"__pycache__/{path.stem}.*.pyc"):
            compiled.unlink()


def stale_modules(package: Path, contracts: Iterable[Contract]) -> list[str]:
    """The modules that were made from other contracts. It needs no generator."""
    wanted = {f"{name}.py": contract.digest for name, contract in module_names(contracts).items()}
    found = {
        name: digest for name, text in our_files(package).items() if (digest := digest_in(text))
    }
    return sorted(
        name for name in wanted.keys() | found.keys() if wanted.get(name) != found.get(name)
    )


def rich_tools(package: Path, contracts: Iterable[Contract]) -> set[str]:
    """The tools whose module, as it is on disk, gives a handler dates and decimals as such."""
    files = our_files(package)
    return {
        contract.name
        for name, contract in module_names(contracts).items()
        if has_rich_header(files.get(f"{name}.py", ""))
    }


def imported_modules(handlers: Path, package: str) -> dict[Path, set[str]]:
    """For each of the user's files, the generated modules that it imports from."""
    imported = re.compile(rf"\b{re.escape(package)}\.(\w+) import\b")
    texts = {path: read_source(path) for path in sorted(handlers.rglob("*.py"))}
    return {path: set(imported.findall(t)) for path, t in texts.items() if not is_ours(t)}


def missing_stubs(
    handlers: Path, package: str, contracts: Iterable[Contract]
) -> dict[str, Contract]:
    """The tools that have no file among the handlers, and that no file there binds either."""
    bound = set[str]().union(*imported_modules(handlers, package).values())
    return {
        module: contract
        for module, contract in module_names(contracts).items()
        if module not in bound
        and not (handlers / f"{module}.py").exists()
        and not (handlers / module).exists()
    }
