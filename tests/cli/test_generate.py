import json
import shutil

import pytest

from support.projects import toolcheck, write_json
from support.tools import closed


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.py")}


@pytest.mark.slow
def test_output_is_the_same_in_any_place_locale_and_hash_order(example):
    committed = snapshot(example / "generated")
    shutil.rmtree(example / "generated")
    (example / "pyproject.toml").write_text(
        (example / "pyproject.toml").read_text().replace("line-length = 100", "line-length = 40")
    )
    for contract in (example / "schemas").iterdir():
        contract.write_bytes(b"\xef\xbb\xbf" + contract.read_bytes().replace(b"\n", b"\r\n"))
    env = {"PYTHONHASHSEED": "7", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert toolcheck("generate", cwd=example / "schemas", env=env).returncode == 0
    assert snapshot(example / "generated") == committed


@pytest.mark.slow
def test_drift_is_shown_blocks_the_application_and_is_put_right(example):
    schemas, generated = example / "schemas", example / "generated"
    contract = json.loads((schemas / "queryOrderStatus.json").read_text())
    contract["parameters"]["properties"]["orderId"]["pattern"] = "^B\\d+$"
    write_json(schemas / "queryOrderStatus.json", contract)
    ping = {"name": "ping", "risk": "read", "rules": ["is_up"], "parameters": closed()}
    write_json(schemas / "ping.json", ping)
    (schemas / "search_orders.json").unlink()
    (example / "runtime/orders/search_orders.py").unlink()
    (generated / "mine.py").write_text("# not generated\n")
    before, handlers = snapshot(generated), snapshot(example / "runtime/orders")

    check = toolcheck("generate", "--check", cwd=example)
    assert (check.returncode, snapshot(generated)) == (1, before)
    for line in (
        "changed: generated/query_order_status.py",
        "missing: generated/ping.py",
        "left over: generated/search_orders.py",
        '+                "pattern": "^B\\\\d+$",',
        "run `toolcheck generate`",
    ):
        assert line in check.stdout
    stale = toolcheck("validate", "-", stdin='{"orderId": "A1001"}', cwd=example)
    assert (stale.returncode, stale.stdout, "is stale" in stale.stderr) == (2, "", True)

    assert toolcheck("generate", cwd=example).returncode == 0
    assert snapshot(generated).keys() == before.keys() - {"search_orders.py"} | {"ping.py"}
    after = snapshot(example / "runtime/orders")
    assert (after.pop("ping.py").count(b"NOT_IMPLEMENTED"), after) == (2, handlers)
    calls = '{"orderId": "A1001"}\n{"name": "ping", "arguments": {}}\n'
    assert (
        "1 INVALID_ARGUMENT, 1 NOT_IMPLEMENTED"
        in toolcheck("call", "-", stdin=calls, cwd=example).stderr
    )


def test_a_hand_edited_contract_in_a_module_is_never_used(example):
    module = example / "generated/refund_order.py"
    module.write_text(module.read_text().replace('"risk": "high"', '"risk": "write"'))
    run = toolcheck("call", "-", stdin='{"order_id": "100001", "amount_cents": 1}', cwd=example)
    assert (run.returncode, "holds another refund_order" in run.stderr) == (2, True)


@pytest.mark.slow
def test_crlf_is_no_drift_and_a_file_without_our_header_is_never_overwritten(example):
    module = example / "generated/refund_order.py"
    module.write_bytes(module.read_bytes().replace(b"\n", b"\r\n"))
    assert toolcheck("generate", "--check", cwd=example).returncode == 0
    module.write_text("mine = 1\n")
    run = toolcheck("generate", cwd=example)
    assert (run.returncode, "is in the way" in run.stderr, module.read_text()) == (
        2,
        True,
        "mine = 1\n",
    )
