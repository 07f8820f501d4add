"""A throwaway PostgreSQL and PgBouncer on loopback, from the programs that are installed."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psycopg

from support.shared import require_slow, unavailable

# Both programs refuse to run as root.
_USER = "postgres" if os.geteuid() == 0 else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _server_folder():
    folder = Path(tempfile.mkdtemp(prefix="toolcheck-postgres-"))
    if _USER:
        shutil.chown(folder, _USER)
    return folder


class Postgres:
    """A running server. Keywords are its settings, as in `Postgres(max_connections=20)`."""

    def __init__(self, standby_of=None, **settings):
        require_slow("PostgreSQL")
        found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
        if not any(found):
            unavailable("PostgreSQL's programs are not installed")
        self._programs = Path(found[0]).parent
        self._folder = _server_folder()
        self.port = free_port()
        if standby_of:
            primary = f"postgresql://tests@127.0.0.1:{standby_of.port}"
            self._run("pg_basebackup", "-d", primary, "-R", "--checkpoint=fast", "--no-sync")
        else:
            self._run("initdb", "--auth=trust", "--username=tests", "--encoding=UTF8", "--no-sync")
        with (self._folder / "data/postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _run(self, program, *arguments, check=True):
        command = [self._programs / program, "-D", self._folder / "data", *arguments]
        subprocess.run(command, user=_USER, cwd=self._folder, check=check, capture_output=True)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "-w", "-l", self._folder / "log", "-o", options, "start")

    def promote(self):
        self._run("pg_ctl", "-w", "promote")

    def crash(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop", check=False)

    def close(self):
        self.crash()
        shutil.rmtree(self._folder)

    def new_database(self, options=""):
        """The URL of a new, empty database."""
        server, name = f"postgresql://tests@127.0.0.1:{self.port}", f"t{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return f"{server}/{name}"


class PgBouncer:
    """A pooler in transaction mode in front of `postgres`. Keywords are its settings."""

    def __init__(self, postgres, **settings):
        # Debian keeps it in /usr/sbin, which is not on an ordinary user's path.
        program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
        if not program:
            unavailable("PgBouncer is not installed")
        self._postgres, self._folder, self.port = postgres, _server_folder(), free_port()
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "any",
            "pool_mode": "transaction",
            # Server connections take turns, so code that relies on a session's state fails soon.
            "server_round_robin": 1,
            "default_pool_size": 5,
            "logfile": self._folder / "log",
            **settings,
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={postgres.port} user=tests"]
        lines += ["[pgbouncer]", *(f"{name} = {value}" for name, value in settings.items())]
        (self._folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        command = [program, "--quiet", "pgbouncer.ini"]
        self._process = subprocess.Popen(command, user=_USER, cwd=self._folder)
        self._wait_until_listening()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _wait_until_listening(self):
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.02)
        self._process.kill()
        raise RuntimeError(f"PgBouncer did not start. Its files are in {self._folder}.")

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def new_database(self):
        """The URL of a new, empty database, reached through the pooler."""
        return self._postgres.new_database().replace(f":{self._postgres.port}/", f":{self.port}/")
