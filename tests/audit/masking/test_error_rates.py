"""How often masking is wrong either way, on model-labelled values. `docs/masking.md` has the rates.

Each line in `values/` is a call's arguments as JSON, or else free text with `\\n` for a line break.
The sensitive part stands in ⟦ ⟧. Every credential there is made up. The rules were tuned on the
`tuning` files alone: a fix for a `held-out` line moves that line to `tuning`.
"""

import json
import re
from pathlib import Path

import pytest
from toolcheck._audit.masking.masker import Masker
from toolcheck._contracts.schema.schema import Schema

VALUES = Path(__file__).parent / "values"
MANUAL = Path(__file__).parents[3] / "docs" / "masking.md"


def lines(name):
    return (VALUES / f"{name}.txt").read_text("utf-8").splitlines()


def arguments(line):
    line = re.sub("[⟦⟧]", "", line)
    return json.loads(line) if line.startswith('{"') else {"note": line.replace("\\n", "\n")}


def masked(line):
    return Masker(Schema({"x-sensitive": False})).masked(arguments(line), valid=True)[0]


def leaks(line):
    """Whether any run of three letters or digits of a sensitive part can still be read."""
    shown = json.dumps(masked(line), ensure_ascii=False)
    around = json.dumps(arguments(re.sub("⟦.*?⟧", "0", line)), ensure_ascii=False)
    runs = re.findall(r"[^\W_]{3,}", " ".join(re.findall("⟦(.*?)⟧", line)))
    assert runs or "⟦" in line
    return "***" not in shown or any(shown.count(run) > around.count(run) for run in runs)


def is_damaged(line):
    return masked(line) != arguments(line)


@pytest.mark.parametrize("part", ["tuning", "held-out"])
def test_the_manual_states_the_measured_rates(part):
    cells = []
    for sort, is_wrong in (("sensitive", leaks), ("ordinary", is_damaged)):
        values = lines(f"{part}-{sort}")
        wrong = sum(map(is_wrong, values))
        cells.append(f"{wrong} of {len(values)} ({wrong / len(values):.1%})")
    assert f"| {part.capitalize()} | {' | '.join(cells)} |" in MANUAL.read_text("utf-8")


def test_no_held_out_value_was_tuned_on():
    for sort in ("sensitive", "ordinary"):
        assert not set(lines(f"tuning-{sort}")) & set(lines(f"held-out-{sort}"))
