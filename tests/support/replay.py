"""Logs that a real Toolbox wrote, and `toolcheck replay` on them."""

import json

from click.testing import CliRunner
from toolcheck._cli import cli

from support.projects import json_lines, write_json
from support.shared import read_lines


def run(*arguments, stdin=None):
    return CliRunner().invoke(cli, [*map(str, arguments)], input=stdin, catch_exceptions=False)


def schemas_in(folder, *contracts):
    for contract in contracts:
        write_json(folder / f"{contract['name']}.json", contract)
    return folder


def write_lines(path, values):
    path.write_text("".join(json.dumps(value) + "\n" for value in values), "utf-8")
    return path


def with_another_digest(record):
    return record | {"contract_digest": "another"} if "contract_digest" in record else record


def without_digests(log):
    """The log with nothing left to tell that a contract is the one that it was written under."""
    records = map(with_another_digest, read_lines(log))
    return write_lines(log.with_name("other-digests.jsonl"), records)


def differences(file, schemas, *options):
    """(status, was, now, causes) of each call that is changed or undecided."""
    done = run("replay", file, "--schemas", schemas, "--format", "json", *options)
    found = [
        (c["status"], c["was"], c["now"], [(v["path"], v["rule"]) for v in c["violations"]])
        for c in json_lines(done.stdout)
    ]
    assert done.exit_code == any(status == "changed" for status, *_ in found), done.stderr
    return found


def exchange(tool, arguments, answer):
    """The messages of one call and its answer, in OpenAI's chat format."""
    function = {"name": tool, "arguments": json.dumps(arguments)}
    content = answer if isinstance(answer, str) else json.dumps(answer)
    return [
        {
            "role": "assistant",
            "tool_calls": [{"id": "1", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "1", "content": content},
    ]
