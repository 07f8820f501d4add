"""Pinned npm packages, installed once."""

import re
import shutil

from support.installs import install_once, run_installer
from support.shared import require_slow, unavailable

_OPTIONS = (
    *("--no-package-lock", "--ignore-scripts"),
    *("--no-audit", "--no-fund", "--no-update-notifier"),
)


def install(*pins):
    """A folder with these packages, each given as `name@1.2.3`, in its `node_modules`.

    Their commands are in `node_modules/.bin`. Other tests share the folder: do not write to it.
    """
    require_slow("npm")
    if not all(re.search(r".@\d+\.\d+\.\d+\S*$", pin) for pin in pins):
        raise ValueError(f"Give each package an exact version, as in name@1.2.3: {pins}")
    if not shutil.which("npm"):
        unavailable("npm is not installed")
    return install_once(
        pins, lambda folder: run_installer("npm", "install", "--prefix", folder, *_OPTIONS, *pins)
    )
