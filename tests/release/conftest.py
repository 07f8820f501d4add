import importlib
import shutil
import sys

import pytest

from release.released import PROJECT
from support.projects import toolcheck

# The old project's tests run in a process of their own.
collect_ignore = ["project"]


@pytest.fixture(
    scope="session",
    params=["as-released", pytest.param("generated-again", marks=pytest.mark.slow)],
)
def project(request, tmp_path_factory):
    """A copy of the old project, with its old modules or with those of today's generator."""
    folder = tmp_path_factory.mktemp("release") / "project"
    shutil.copytree(PROJECT, folder, ignore=shutil.ignore_patterns("__pycache__"))
    if request.param == "generated-again":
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
