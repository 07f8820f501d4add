"""The contract tests as one parametrised pytest function, so that no other test run notices."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import pytest

from .._base.text.strings import printable
from .._base.values.context import Context
from .._contracts.loading.faults import ContractError
from .._project.settings import ProjectError, find_project, read_pyproject
from ._calls import CannotTest
from ._rig import Failure
from ._suite import Suite, Supplied, Test


def contract_tests(
    where: str | os.PathLike[str],
    *,
    deps: str | None = None,
    toolbox: str | None = None,
    caller: Context | None = None,
    tools: Collection[str] | None = None,
) -> Callable[..., None]:
    """Every contract's tests. In a test file: `test_contract = contract_tests(__file__)`.

    Args:
        where: A file or folder in the project.
        deps: The name of a fixture that gives the services for the examples' rules.
        toolbox: The name of a fixture that gives the Toolbox, in place of the project's `app`.
        caller: Who makes the examples' calls, in place of `[tool.toolcheck.context]`.
        tools: Test only the contracts of these names.
    """
    for keyword, given in (("deps", deps), ("toolbox", toolbox)):
        if not isinstance(given, str | None):
            raise TypeError(f"{keyword} must be the name of a pytest fixture")
    try:
        tests = Suite(find_project(_root_above(Path(where))), caller, tools).tests()
    except (ContractError, ProjectError) as error:
        # One failing test: an error in collection would stop every other test from running.
        tests = {"contracts_load": _failing(error)}

    def test_contract(contract_test: Test, request: pytest.FixtureRequest) -> None:
        __tracebackhide__ = True

        def fixture(name: str | None) -> Callable[[], Any] | None:
            return None if name is None else lambda: request.getfixturevalue(name)

        try:
            contract_test(Supplied(fixture(toolbox), fixture(deps)))
        except CannotTest as reason:
            pytest.skip(printable(f"{request.node.callspec.id}: {reason}"))
        except (ContractError, ProjectError, Failure) as error:
            complaint = "\n".join(map(printable, str(error).split("\n")))
        else:
            return
        pytest.fail(complaint, pytrace=False)

    pytest.mark.parametrize("contract_test", list(tests.values()), ids=list(tests))(test_contract)
    return test_contract


def _root_above(where: Path) -> Path:
    start = where.resolve()
    for folder in (start, *start.parents):
        if "toolcheck" in read_pyproject(folder / "pyproject.toml").get("tool", {}):
            return folder
    raise ProjectError(f"there is no pyproject.toml with [tool.toolcheck] above {where}")


def _failing(error: Exception) -> Test:
    def fail(_: Supplied) -> None:
        raise error

    return fail
