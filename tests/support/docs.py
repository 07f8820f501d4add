"""The examples in the manual, so that tests run the very text that people read."""

import re

from support.shared import ROOT

_BLOCK = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def blocks(page):
    """Each block's language, the file that it is to be saved as, if any, and its text."""
    return _BLOCK.findall((ROOT / page).read_text("utf-8"))


def code_blocks(page, language="python"):
    return [text for stated, _, text in blocks(page) if stated == language]


def run_example(text, names):
    exec(text, names)  # noqa: S102 - our own manual
    return names
