"""Every combination of the habits of OpenAI-compatible servers, with streams cut anywhere."""

import itertools
import json
import random
from typing import NamedTuple

import pytest
from toolcheck import join_stream

from support.streams import delta, entry, pieces
from support.tools import CALLER, Recorder, make_box, make_tool

# The schema is open, so that any part of these that parses would run.
ARGUMENTS = [{"cents": 1000}, {"to": "aa"}, {"split": {"cents": 5}}, {"all": [{"a": 1}, {"b": {}}]}]


class Habits(NamedTuple):
    index: str
    ids: str
    name: str
    stop: str
    opening: str | None  # the arguments beside the name, before the real ones

    @property
    def may_be_refused(self):
        """Nothing ties a piece to its call, or each piece is addressed as a new call would be."""
        return self._has_no_address or self._renames

    @property
    def look_like_several_calls(self):
        """Other servers send the very same chunks for calls that are really apart."""
        return self._renames and (self._has_no_address or self.opening == "{}")

    @property
    def _has_no_address(self):
        return self.index == "per piece" and self.ids not in ("each piece", "shared")

    @property
    def _renames(self):
        return self.name == "each piece" and "per piece" in (self.index, self.ids)


EVERY = [
    Habits(*habits)
    for habits in itertools.product(
        ("per call", "shared", "none", "per piece"),
        ("first piece", "each piece", "shared", "none", "per piece"),
        ("first piece", "each piece"),
        ("at the end", "twice", "in the last piece", "in each chunk"),
        (None, "", "{}"),
    )
]


def stream(habits, calls, size):
    """The chunks, each with the number of calls that are whole once it has arrived."""
    always = "stop" if habits.stop == "in each chunk" else None
    chunks, count = [(delta(always, content="Hi"), 0)], 0
    for number, arguments in enumerate(calls):
        texts = [habits.opening] * (habits.opening is not None)
        texts += pieces(json.dumps(arguments), size)
        for at, text in enumerate(texts):
            count, is_last = count + 1, at == len(texts) - 1
            index = {"per call": number, "shared": 0, "per piece": count}.get(habits.index)
            own = None if at else f"call_{number}"
            ids = {"first piece": own, "each piece": f"call_{number}", "shared": "call"}
            call_id = (ids | {"per piece": f"piece_{count}"}).get(habits.ids)
            name = None if at and habits.name == "first piece" else "tool"
            ends = is_last and number == len(calls) - 1 and habits.stop == "in the last piece"
            stop = "stop" if ends else always
            chunks.append((entry(index, call_id, name, text, stop), number + is_last))
    ends = {"at the end": 1, "twice": 2}.get(habits.stop, 0)
    return chunks + [(delta("tool_calls"), len(calls))] * ends


@pytest.mark.slow
def test_no_habit_makes_a_call_run_that_the_model_did_not_finish():
    rng, run = random.Random(5), Recorder()
    box = make_box(make_tool(run=run))

    def runs_of(chunks):
        run.runs = []
        box.respond("openai", join_stream("openai", [chunk for chunk, _ in chunks]), CALLER)
        return run.runs

    for habits, size in itertools.product(EVERY, (1, 3, 99)):
        if habits.look_like_several_calls:
            continue
        calls = rng.sample(ARGUMENTS, 2)
        whole = stream(habits, calls, size)
        for cut in {*range(1, 6), *rng.choices(range(1, len(whole)), k=3), len(whole)}:
            ran, arrived = runs_of(whole[:cut]), calls[: whole[:cut][-1][1]]
            assert ran == [call for call in arrived if call in ran], (habits, size, cut)
        assert habits.may_be_refused or runs_of(whole) == calls, (habits, size)
