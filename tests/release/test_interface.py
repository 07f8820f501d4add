"""Nothing that the last release documented is gone or has changed its shape."""

import pytest

from release import interface
from release.released import RELEASES, stored_by

RELEASED = set((stored_by(RELEASES[-1]) / "interface.txt").read_text("utf-8").splitlines())


@pytest.fixture(scope="module")
def today():
    return set(interface.facts())


def test_every_name_parameter_flag_route_and_code_remains(today):
    assert sorted(fact for fact in RELEASED - today if " requires " not in fact) == []


def test_nothing_old_requires_more_than_it_did(today):
    demands = [fact.split(" requires ") for fact in today - RELEASED if " requires " in fact]
    assert [(owner, what) for owner, what in demands if f"{owner} exists" in RELEASED] == []
