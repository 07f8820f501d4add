import contextlib
import importlib
import shutil
import sys

import pytest

from release.released import FIRST, RELEASES, SECOND, stored_by
from release.stores import Upgraded
from support.projects import toolcheck

# The old projects' tests run in a process of their own.
collect_ignore = list(RELEASES)


@pytest.fixture(
    scope="session",
    params=[FIRST, SECOND, pytest.param(f"{FIRST}-generated-again", marks=pytest.mark.slow)],
)
def origin(request):
    """The release that made the project, and whether today's generator has run on it since."""
    return request.param


@pytest.fixture(scope="session")
def release(origin):
    return origin.removesuffix("-generated-again")


@pytest.fixture(scope="session")
def project(origin, release, tmp_path_factory):
    """A copy of the release's project."""
    folder = tmp_path_factory.mktemp("release") / "project"
    shutil.copytree(
        stored_by(release) / "project", folder, ignore=shutil.ignore_patterns("__pycache__")
    )
    if origin != release:
        done = toolcheck("generate", cwd=folder)
        assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="session")
def bank(project):
    """The project's `bank.app`, imported under today's code."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(project)
        app = importlib.import_module("bank.app")
    yield app
    for name in [name for name in sys.modules if name.partition(".")[0] == "bank"]:
        del sys.modules[name]


@pytest.fixture
def upgrade(release, bank, store, tmp_path):
    with contextlib.ExitStack() as stack:

        def upgrade(age=60, audit=tmp_path / "audit.jsonl"):
            upgraded = Upgraded(release, bank, store, age, audit=audit)
            stack.callback(upgraded.box.close)
            return upgraded

        yield upgrade


@pytest.fixture
def old(upgrade):
    return upgrade()
