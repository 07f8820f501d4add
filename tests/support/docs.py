"""The examples in the manual, so that tests run the very text that people read."""

import re

from support.shared import ROOT


def code_blocks(page, language="python"):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
