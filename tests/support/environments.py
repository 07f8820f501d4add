"""Pinned Python packages that cannot share our environment, each set installed once."""

import platform
import sys

from support.installs import install_once, run_installer
from support.shared import require_slow


def install(*pins):
    """A virtual environment with these packages, each given as `name==1.2.3`.

    Their commands are in its `bin`. Other tests share the environment: do not write to it.
    """
    require_slow("an environment of its own")
    if not all("==" in pin for pin in pins):
        raise ValueError(f"Give each package an exact version, as in name==1.2.3: {pins}")

    def create(folder):
        run_installer(sys.executable, "-m", "venv", "--without-pip", folder)
        pip = (sys.executable, "-m", "pip", "--python", folder / "bin/python")
        # Few of these modules are ever imported, and those are compiled then.
        options = ("--quiet", "--disable-pip-version-check", "--no-compile")
        run_installer(*pip, "install", *options, *pins)

    return install_once([f"python {platform.python_version()}", *pins], create)
