"""A project's contract tests, by name, and what they share while they run."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from .._base.text.strings import nearest, printable, unused
from .._base.values.context import Context
from .._contracts.contract import Contract, Example, uses_keyword
from .._contracts.schema.places import Place
from .._contracts.schema.schema import Schema
from .._contracts.tool import Tool
from .._dev.codegen.drift import Drift
from .._dev.codegen.header import our_files
from .._dev.codegen.naming import module_names
from .._dev.samples.guarded import without_marks
from .._guard.checks.expressions import example_under_test
from .._guard.toolbox import Toolbox
from .._project.application import StaleError, load_toolbox
from .._project.settings import Project, ProjectError
from ._calls import CannotTest
from ._checks import Check, checks
from ._rig import Failure, Outcome, Rig
from ._sandbox import Sandbox, entitled


class Supplied(NamedTuple):
    """What the user's fixtures give to a test. Each is asked for only where it is needed."""

    toolbox: Callable[[], Toolbox[Any]] | None = None
    deps: Callable[[], Any] | None = None


Test = Callable[[Supplied], None]


class Suite:
    def __init__(
        self, project: Project, caller: Context | None = None, only: Collection[str] | None = None
    ) -> None:
        self._project, self._folder = project, project.load_schemas()
        self._caller = caller or project.context()
        contracts = self._folder.contracts
        for name in (name for name in only or () if name not in contracts):
            meant = nearest(name, contracts)
            raise ProjectError(
                f"there is no contract {name}" + (f"; did you mean {meant}?" if meant else "")
            )
        self._contracts = [c for name, c in contracts.items() if only is None or name in only]
        if not self._contracts:
            raise ProjectError(f"{project.shown(project.schemas)}/ holds no contract to test")
        self._rigs: dict[tuple[Toolbox[Any], str], Rig] = {}

    def tests(self) -> dict[str, Test]:
        found: dict[str, Test] = {}
        if self._is_typed:
            found["no_drift"] = lambda _: self._no_drift(None)
        for contract in self._contracts:
            for name, test in self._tests_of(contract):
                found[unused(printable(f"{contract.name}-{name}"), found, "-")] = test
        return found

    def _tests_of(self, contract: Contract) -> Iterator[tuple[str, Test]]:
        yield "no_drift", functools.partial(self._is_current, contract)
        for number, example in enumerate(contract.examples, 1):
            yield (
                f"example-{number}-{example.code}",
                functools.partial(self._example, contract, example),
            )
        for name, check in checks(contract):
            yield name, functools.partial(self._on_rig, contract, check)

    def _is_current(self, contract: Contract, supplied: Supplied) -> None:
        if self._is_typed:
            self._no_drift(contract)
        elif not (supplied.toolbox or "app" in self._project.settings):
            raise CannotTest("the project has no generated code and no application")
        self._served(contract, supplied)

    def _no_drift(self, contract: Contract | None) -> None:
        """For one contract's module; without a contract, for the rest of the generated package."""
        package = self._project.shown(self._project.generated)
        if drifts := [drift for drift in self._drifts if self._owners.get(drift.file) is contract]:
            lines = [f"{package}/ has drifted from the contracts: run `toolcheck generate`"]
            lines += [line for drift in drifts for line in drift.diff(package)]
            raise Failure("\n".join(map(printable, lines)))

    def _example(self, contract: Contract, example: Example, supplied: Supplied) -> None:
        box, tool = self._served_if_current(contract, supplied)
        needed = "rules" if tool.rules else "conditions" if tool.conditions else None
        if needed and not (supplied.toolbox or "app" in self._project.settings):
            raise CannotTest(f"an example needs the {needed}, and the project names no application")
        if example.code != "UNSOURCED_VALUE" and uses_keyword(contract, "x-from"):
            box = box.replace([_as_if_sourced(tool)])
        caller = entitled(self._caller, contract)
        if example.context is not None:
            caller = Context(**{"permissions": caller.permissions, **example.context})
        if example.permissions is not None:
            caller = caller.replace(permissions=example.permissions)
        options = {"deps": supplied.deps()} if supplied.deps else {}
        with contextlib.chdir(self._project.root), Sandbox(box, **options) as sandbox:
            token = example_under_test.set(example)
            try:
                result = sandbox.call(tool.name, example.arguments, caller)
            finally:
                example_under_test.reset(token)
            outcome = Outcome(example.arguments, result, [], len(sandbox.handled), sandbox.audit)
        claim = f"the example should get {example.code}"
        is_for_check = example.check or example.code in (check.code for check in contract.checks)
        if outcome.handled and example.code in contract.errors and not is_for_check:
            if not contract.rules:
                raise CannotTest(f"only the handler can give {example.code}, and it does not run")
            claim += "; no rule refused it, and the real handler does not run here"
        outcome.expect(result.code == example.code, claim)
        if example.check:
            outcome.expect_failed_check(example.check)
        outcome.expect_record(tool.name, Place.root(Schema(contract.parameters), wide=True))

    def _on_rig(self, contract: Contract, check: Check, supplied: Supplied) -> None:
        box, tool = self._served_if_current(contract, supplied)
        if (box, tool.name) not in self._rigs:
            # A tool's tests run together, so one rig at a time is enough.
            while self._rigs:
                self._rigs.popitem()[1].close()
            # Tests are named from this contract, whose keys may stand in another order.
            self._rigs[box, tool.name] = Rig(box, dataclasses.replace(tool, contract=contract))
        check(self._rigs[box, tool.name])

    def _served_if_current(
        self, contract: Contract, supplied: Supplied
    ) -> tuple[Toolbox[Any], Tool[Any]]:
        try:
            return self._served(contract, supplied)
        except StaleError as error:
            # The tool's drift test fails for this, and a hundred more failures would bury it.
            raise CannotTest(str(error)) from None

    def _served(self, contract: Contract, supplied: Supplied) -> tuple[Toolbox[Any], Tool[Any]]:
        box = supplied.toolbox() if supplied.toolbox else self._toolbox
        tool = box.tools.get(contract.name)
        if tool is None:
            raise ProjectError(
                f"the application does not serve {contract.name}: its Tool is not in the Toolbox "
                "(collect_tools takes the name `tool` from each module)"
            )
        if tool.contract.digest != contract.digest:
            raise ProjectError(f"the application holds another contract for {contract.name}")
        return box, tool

    @functools.cached_property
    def _toolbox(self) -> Toolbox[Any]:
        if "app" not in self._project.settings:
            # Budgets ask for a store. This one is never opened, since each test brings its own.
            return Toolbox(map(stand_in, self._folder.contracts.values()), audit=None)
        # Loading moves to the project's root, and leaving this block moves back.
        with contextlib.chdir(self._project.root):
            return load_toolbox(self._project)

    @functools.cached_property
    def _is_typed(self) -> bool:
        return "generated" in self._project.settings or bool(our_files(self._project.generated))

    @functools.cached_property
    def _owners(self) -> dict[str, Contract]:
        return {f"{m}.py": c for m, c in module_names(self._folder.contracts.values()).items()}

    @functools.cached_property
    def _drifts(self) -> list[Drift]:
        # The generator is slow to import, and collecting the tests does not need it.
        from .._project.generation import project_drift

        return project_drift(self._project, self._folder)


def stand_in(contract: Contract) -> Tool[Any]:
    """A tool for a contract that no application serves."""

    def nothing(args: Any, ctx: Any) -> None:
        return None

    def no_answer(args: Any, ctx: Any) -> None:
        # A test replaces the handler of the tool that it calls, so only a fact gets here.
        raise CannotTest(f"the example gives no fact from {contract.name}, and nothing serves it")

    def never(args: Any, ctx: Any) -> bool:
        return False

    rules = dict.fromkeys(contract.rules, nothing)
    conditions = dict.fromkeys([*contract.confirm_when, *contract.review_when], never)
    return Tool(contract, run=no_answer, rules=rules, conditions=conditions)


def _as_if_sourced(tool: Tool[Any]) -> Tool[Any]:
    """An example has no conversation, and is about its arguments, not where they came from."""
    parameters = without_marks(tool.contract.parameters, ("x-from",))
    contract = dataclasses.replace(tool.contract, parameters=parameters)
    return dataclasses.replace(tool, contract=contract)
