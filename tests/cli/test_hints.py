"""What the command line says to do next works when it is pasted."""

import json
import re
import shlex

import pytest

from support.projects import toolcheck


def paste(output, label, cwd):
    command = re.search(rf"{label}: +toolcheck (.*?)(   \(or .*)?$", output, re.MULTILINE)[1]
    return toolcheck(*shlex.split(command), cwd=cwd).stdout


@pytest.mark.slow
def test_a_call_is_confirmed_and_reviewed_with_the_flags_it_was_made_with(example):
    settings = example / "pyproject.toml"
    settings.write_text(
        settings.read_text().replace(
            'permissions = ["orders:notify", "orders:refund"]', "permission = []", 1
        )
    )
    refund = json.dumps({"order_id": "100001", "amount_cents": 60_000})
    call, away = ("call", "-", "--project", example), example.parent
    refused = toolcheck(*call, stdin=refund, cwd=away)
    assert "the permission(s) orders:refund" in refused.stdout
    assert "has permission, but no permissions" in refused.stderr
    asked = toolcheck(*call, "--permission", "orders:refund", stdin=refund, cwd=away).stdout
    assert "refund_order: OK" in paste(paste(asked, "decide", away), "decide", away)


@pytest.mark.slow
def test_an_unknown_outcome_can_be_found(example):
    handler = example / "runtime/orders/add_order_note.py"
    handler.write_text(handler.read_text().replace("return Result(", "return 1 / 0, Result("))
    failed = toolcheck("call", "-", stdin='{"order_id": "100001", "note": "x"}', cwd=example)
    assert "add_order_note, asked by demo-user" in paste(failed.stdout, "find it", example)


@pytest.mark.slow
def test_a_handler_whose_contract_is_gone_is_named(example):
    (example / "schemas/search_orders.json").unlink()
    said = toolcheck("generate", cwd=example).stdout
    assert "runtime/orders/search_orders.py imports a module that is gone" in said
