"""Files for `replay` and `audit --stats`: no line crashes them, and every call gets one status."""

import io
import json

from toolcheck import read_contract
from toolcheck._audit.calls import fold_calls
from toolcheck._audit.query import Query, is_event
from toolcheck._audit.records import NEW_CALL, is_record
from toolcheck._audit.statistics import Statistics
from toolcheck._dev.replay.conversations import ConversationReplay
from toolcheck._dev.replay.files import UnreadableFile, read_lines
from toolcheck._dev.replay.logs import LogReplay

from fuzz.conversations import conversation_seeds
from support.shared import ROOT
from support.tools import closed

PARAMETERS = closed(
    q={"type": "string", "x-from": ["user", "*"]},
    account={"type": "string", "pattern": "^A", "x-sensitive": True},
    cents={"anyOf": [{"type": "integer", "maximum": 5000}, {"type": "array"}], "default": 1},
)
REVIEW_IF = {"properties": {"account": {"const": "A1"}}, "required": ["account"]}
CONTRACTS = {
    name: read_contract({"name": name, "parameters": PARAMETERS, "review_if": REVIEW_IF})
    for name in ("tool", "pay")
}
CONVERSATIONS = ConversationReplay(CONTRACTS)


def replay(data):
    try:
        lines = [line for line in read_lines("file", io.BytesIO(data)) if line.value]
    except UnreadableFile:
        return
    records = [line.value for line in lines if is_record(line.value)]
    statistics = Statistics()
    for call in fold_calls(map(dict, filter(is_event, records)), Query()):
        statistics.add(call)
    assert statistics.codes.total() <= len(records)

    logs = LogReplay(CONTRACTS)
    replayed = [call for record in records for call in logs.add("file", record)]
    new_calls = [r for r in records if r["event"] in NEW_CALL and r.get("took_effect") is not False]
    assert len([*replayed, *logs.finish()]) == len(new_calls)

    for line in lines:
        if type(messages := line.value.get("messages")) is list:
            try:
                places = [
                    call.place for call in CONVERSATIONS.replay("file", "", {"messages": messages})
                ]
            except ValueError as error:
                assert " is not a message of " in str(error)
            else:
                assert places == [f"file#{number + 1}" for number in range(len(places))]


def replay_seeds():
    for seed in conversation_seeds():
        yield json.dumps({"messages": json.loads(seed[1:])}).encode()
    lines = (ROOT / "tests/release/f670f43/sqlite/audit.jsonl").read_bytes().splitlines(True)
    for start in range(0, len(lines), 3):
        yield b"".join(lines[start : start + 3])
