"""Contract tests, built and run for real definitions."""

import pytest
from toolcheck import ContractError, read_contract
from toolcheck.testing._calls import CannotTest
from toolcheck.testing._checks import checks
from toolcheck.testing._rig import Rig
from toolcheck.testing._suite import stand_in

from support.shared import real_tools
from support.tools import make_box

pytestmark = pytest.mark.slow


def real_contracts():
    for definition in (tool for tools in real_tools().values() for tool in tools):
        try:
            yield read_contract(definition)
        except ContractError:
            continue


@pytest.mark.parametrize("half", [0, 1])
def test_nearly_every_real_tool_gets_all_its_tests_and_passes_them(half):
    contracts, incomplete, count = list(real_contracts()), {}, 0
    assert len(contracts) == 611
    for contract in contracts[half::2]:
        rig = Rig(make_box(), stand_in(contract))
        for name, check in checks(contract):
            count += 1
            try:
                check(rig)
            except CannotTest as reason:
                incomplete.setdefault(contract.name, []).append((name, str(reason)))
        rig.close()
    assert count > 8000
    assert len(incomplete) <= 3, incomplete
