"""The tutorial, word for word, on a built wheel in an empty folder."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.docs import blocks
from support.shared import ROOT

pytestmark = pytest.mark.slow


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture
def environment(wheel, tmp_path):
    """The wheel comes before the checkout. Its dependencies are those of this environment."""
    site = tmp_path / "site"
    python("-m", "pip", "install", "--no-index", "--no-deps", "--target", site, wheel)
    path = [site / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    env = {"PATH": os.pathsep.join(map(str, path)), "PYTHONPATH": str(site), "HOME": str(tmp_path)}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.com"}
    assert str(site) in python("-c", "import toolcheck; print(toolcheck)", env=env, cwd=tmp_path)
    return env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel):
    package = (ROOT / "runtime/toolcheck").rglob("*")
    files = {f for f in package if f.is_file() and "__pycache__" not in f.parts}
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert held == {file.relative_to(ROOT / "runtime").as_posix() for file in files}
    assert "toolcheck/py.typed" in held


def test_each_step_prints_what_the_tutorial_shows(environment, tmp_path):
    folder, pending_id, count = tmp_path, "", 0
    for language, file, text in blocks("docs/tutorial.md"):
        if file:
            (folder / file).write_text(text)
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] * (language == "console"):
            command, _, shown = step.partition("\n")
            if command.startswith("cd "):
                folder /= command[3:]
                continue
            done = subprocess.run(
                command.replace(" ID", f" {pending_id}"),
                shell=True,
                cwd=folder,
                env=environment,
                capture_output=True,
                text=True,
                check=False,
            )
            pattern = re.escape(shown).replace(r"\.\.\.", ".*").replace(" ID", r" (\w{32})")
            found = re.fullmatch(pattern, done.stdout, re.DOTALL)
            assert found, (command, done.stdout, done.stderr)
            assert done.returncode == (" call " in command), (command, done.stdout, done.stderr)
            pending_id, count = found[1] if found.groups() else pending_id, count + 1
    assert count >= 15
