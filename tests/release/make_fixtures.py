"""Makes `stored/` and the project's generated modules, with the released code alone.

Run it as `PYTHONPATH=tests .venv/bin/python -m release.make_fixtures`. It needs the repository's
history and PostgreSQL. The files are committed, so the tests need no history.
"""

import contextlib
import json
import sqlite3
import subprocess
import tempfile
from pathlib import Path

from release.released import PROJECT, STORED, passed_in, run_released
from support.postgres import Postgres

HERE = Path(__file__).parent


def dump_sqlite(url):
    with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
        return list(connection.iterdump())


def dump_postgres(url):
    dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url], encoding="utf-8")
    # Comments and session settings differ between versions of PostgreSQL.
    noise = ("--", "\\", "SET ", "SELECT pg_catalog")
    return [line for line in dump.splitlines() if line and not line.startswith(noise)]


def make_store(kind, url, dump):
    folder = STORED / kind
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "audit.jsonl").unlink(missing_ok=True)
    calls = json.loads(run_released(HERE / "traffic.py", url, folder / "audit.jsonl"))
    lines = [json.dumps({"name": name, **call}) for name, call in calls.items()]
    (folder / "calls.jsonl").write_text("\n".join(lines) + "\n", "utf-8")
    (folder / "dump.sql").write_text("\n".join(dump(url)) + "\n", "utf-8")


if __name__ == "__main__":
    run_released("-m", "toolcheck", "generate", cwd=PROJECT)
    run_released("-m", "toolcheck", "lint", cwd=PROJECT)
    tests = run_released("-m", "pytest", "-v", "-p", "no:cacheprovider", cwd=PROJECT)
    (STORED / "contract_tests.txt").write_text("\n".join(passed_in(tests)) + "\n", "utf-8")
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        make_store("sqlite", f"sqlite:///{scratch}/state.db", dump_sqlite)
        make_store("postgres", postgres.new_database(), dump_postgres)
    (STORED / "interface.txt").write_text(run_released(HERE / "interface.py"), "utf-8")
