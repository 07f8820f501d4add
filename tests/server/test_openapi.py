import os
import subprocess

from server.harness import SMALL_REFUND, bearer, client_for, serve
from support.model_server import completion
from support.shared import ROOT, read_lines, unavailable

SCHEMATHESIS = ROOT / ".venv-schemathesis/bin/schemathesis"
CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
)
# Random names and ids stop at a 404, so most requests are given ones that exist.
SETTINGS = """
[dictionaries.tools]
values = ["refund_order", "add_order_note", "search_orders", "queryOrderStatus", "none"]

[dictionaries.calls]
values = {calls}

[parameters]
"path.name" = {{ dictionary = "tools", probability = 0.8 }}
"path.call_id" = {{ dictionary = "calls", probability = 0.8 }}
"""


def test_schemathesis_finds_no_server_error_and_no_undescribed_answer(example, model):
    if not SCHEMATHESIS.exists():
        unavailable("schemathesis is not installed: `make test` installs it")
    model.script = [completion(text="Hello.")] * 1000
    env = {"TOOLCHECK_MODEL": "scripted", "TOOLCHECK_BASE_URL": model.url, "OPENAI_API_KEY": "none"}
    with serve(example, "--dev", env=env) as served:
        token = served.token("demo-user")
        with client_for(served.url, headers=bearer(token)) as client:
            asked = [client.post("/api/tools/refund_order/call", json=SMALL_REFUND) for _ in "123"]
        calls = [response.json()["pending"]["id"] for response in asked]
        (example / "schemathesis.toml").write_text(SETTINGS.format(calls=calls))
        options = {
            "--header": f"Authorization: Bearer {token}",
            "--checks": ",".join(CHECKS),
            "--phases": "coverage,fuzzing",
            "--seed": "1",
            "--max-examples": os.environ.get("SCHEMATHESIS_EXAMPLES", "15"),
            "--generation-database": "none",
            "--suppress-health-check": "all",
            "--request-timeout": "60",
        }
        command = [SCHEMATHESIS, "run", f"{served.url}/openapi.json"]
        command += [f"{name}={value}" for name, value in options.items()]
        ran = subprocess.run(
            command, cwd=example, capture_output=True, text=True, check=False, timeout=900
        )
    print(ran.stdout)  # shown if the test fails
    assert ran.returncode == 0, ran.stderr
    reached = {line["result"] for line in read_lines(example / ".toolcheck/audit.jsonl")}
    assert {"OK", "INVALID_ARGUMENT", "CONFIRMATION_NOT_FOUND"} <= reached
    assert model.requests
