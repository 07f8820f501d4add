"""Generated packages with `types = "rich"`."""

import uuid

from toolcheck._dev.codegen.render import render_package

from support.tools import folder_of


def write_rich_package(parent, files):
    package = parent / f"rich_{uuid.uuid4().hex[:8]}"
    package.mkdir(parents=True)
    for name, text in render_package(folder_of(files), has_rich_types=True):
        (package / name).write_bytes(text.encode())
    return package
