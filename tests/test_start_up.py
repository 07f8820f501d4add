"""What a short-lived process does not pay for. `make bench ONLY=commands` times it."""

import subprocess
import sys

import pytest

from support.projects import write_json
from support.tools import closed

SLOW_TO_IMPORT = {
    *("asyncio", "datamodel_code_generator", "fastapi", "jinja2", "jsonschema", "mcp", "openai"),
    *("psycopg", "pydantic", "referencing", "sqlalchemy", "yaml", "ruamel", "importlib.resources"),
    *("tomllib", "toolcheck._dev", "toolcheck._integrations", "toolcheck._contracts.expressions"),
}
WATCH = """
import atexit, re, sys
compile, compiled = re.compile, []
re.compile = lambda pattern, flags=0: compiled.append(pattern) or compile(pattern, flags)
atexit.register(lambda: print(*sys.modules, sum("passport" in str(p) for p in compiled)))
"""
CALL = """
import toolcheck
tool = toolcheck.Tool(toolcheck.load_contracts("schemas")["t"], run=lambda args, ctx: 1)
box = toolcheck.Toolbox([tool], audit={audit})
assert box.call("t", {{"id": "A1"}}, toolcheck.Context()).success
"""
VALIDATE = """
from toolcheck._cli import main
sys.argv[1:] = ["validate", "--schemas", "schemas", "arguments.json"]
main()
"""


def started(folder, script, member):
    """The modules that the script loads, and whether it compiles masking's list of names."""
    contract = {"name": "t", "risk": "read", "parameters": closed(id=member)}
    write_json(folder / "schemas/t.json", contract)
    write_json(folder / "schemas/_id.json", {"type": "string"})
    write_json(folder / "arguments.json", {"id": "A1"})
    output = subprocess.check_output([sys.executable, "-c", WATCH + script], cwd=folder, text=True)
    *modules, lists_of_names = output.splitlines()[-1].split()
    return set(modules), lists_of_names != "0"


@pytest.mark.parametrize("script", ["import toolcheck", CALL.format(audit=None), VALIDATE])
def test_nothing_slow_is_loaded_or_compiled_until_it_is_needed(tmp_path, script):
    modules, prepared_masking = started(tmp_path, script, {"type": "string"})
    assert not modules & SLOW_TO_IMPORT
    assert ("click" in modules) == (script is VALIDATE)
    assert not prepared_masking


def test_a_reference_and_an_audit_line_load_what_they_need(tmp_path):
    modules, prepared_masking = started(tmp_path, CALL.format(audit="'log'"), {"$ref": "_id.json"})
    assert "referencing" in modules
    assert prepared_masking
