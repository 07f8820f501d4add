"""Lint names the arguments that logs withhold."""

from toolcheck import read_contract
from toolcheck._dev.lint.run import lint
from toolcheck._dev.lint.settings import Settings

from support.tools import closed

TEXT = {"type": "string"}


def test_each_withheld_argument_is_named_as_information():
    parameters = closed(
        note=TEXT,
        order_id=TEXT,
        password=TEXT,
        title={**TEXT, "x-sensitive": False},
        extra={"type": "object"},
        lines={"type": "array", "items": closed(count={"type": "integer"}, memo=TEXT)},
    )
    contract = read_contract({"name": "t", "risk": "read", "parameters": parameters})
    found = [f for f in lint([contract], Settings()) if f.rule == "withheld-argument"]
    assert sorted(f.message.split()[0] for f in found) == ["extra", "lines[].memo", "note"]
    assert not any(f.fails for f in found)
