"""Makes a release's stores, logs and generated modules, by running that release's code.

Run it as `PYTHONPATH=tests .venv/bin/python -m release.make_fixtures COMMIT`. It needs the
repository's history and PostgreSQL. The files are committed, so the tests need no history.
"""

import contextlib
import functools
import json
import re
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from release.released import FIRST, RELEASES, passed_in, released_checkout, run_released, stored_by
from support.postgres import Postgres
from support.webhooks import KEY, Receiver

HERE = Path(__file__).parent


def dump_sqlite(url):
    with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
        return list(connection.iterdump())


def dump_postgres(url):
    dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url], encoding="utf-8")
    # Comments and session settings differ between versions of PostgreSQL.
    noise = ("--", "\\", "SET ", "SELECT pg_catalog")
    return [line for line in dump.splitlines() if line and not line.startswith(noise)]


def make_store(release, kind, url, dump):
    folder = stored_by(release) / kind
    folder.mkdir(exist_ok=True)
    (folder / "audit.jsonl").unlink(missing_ok=True)
    with Receiver() as receiver:
        receiver.status = 500  # so that every message stays unsent
        webhook = () if release == FIRST else (receiver.url, KEY)
        arguments = (HERE / "traffic.py", url, folder / "audit.jsonl", *webhook)
        calls = json.loads(run_released(*arguments, release=release))
    lines = [json.dumps({"name": name, **call}) for name, call in calls.items()]
    write(folder / "calls.jsonl", lines)
    write(folder / "dump.sql", dump(url))


def documented_interface(release):
    """The release's interface, less the Python names that its manual never mentions."""
    checkout = released_checkout(release)
    pages = [checkout / "README.md", *checkout.glob("docs/**/*.md")]
    words = {word for page in pages for word in re.findall(r"\w+", page.read_text("utf-8"))}
    words |= {prefix + word for word in words for prefix in ("a", "masked_")}  # shown by a rule
    for fact in run_released(HERE / "interface.py", release=release).splitlines():
        subject = re.split(r"[ (]", fact)[0]
        # Generated modules use `generated_v1`, which the manual need not show.
        is_name = "." in subject and "generated_v1" not in subject
        if not is_name or re.findall(r"\b[a-zA-Z]\w*", subject)[-1] in words:
            yield fact


def write(path, lines):
    path.write_text("\n".join(lines) + "\n", "utf-8")


if __name__ == "__main__":
    [release] = sys.argv[1:]
    folder = stored_by(release)
    run = functools.partial(run_released, "-m", release=release, cwd=folder / "project")
    run("toolcheck", "generate")
    run("toolcheck", "lint")
    write(folder / "contract_tests.txt", passed_in(run("pytest", "-v", "-p", "no:cacheprovider")))
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        make_store(release, "sqlite", f"sqlite:///{scratch}/state.db", dump_sqlite)
        make_store(release, "postgres", postgres.new_database(), dump_postgres)
    if release == RELEASES[-1]:
        write(folder / "interface.txt", documented_interface(release))
