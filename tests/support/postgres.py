"""A real PostgreSQL server on loopback, in a temporary folder."""

import contextlib
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

PASSWORD = "sesame-4711"
# PostgreSQL refuses to run as root.
_AS = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}


def programs():
    """Debian keeps them off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(initdb).resolve().parent for initdb in reversed(found) if initdb), None)


def require_postgres():
    if programs() is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("PostgreSQL is not installed, so nothing was tested on it")


class Postgres:
    def __init__(self, folder, durable):
        self._bin, self._data = programs(), folder / "data"
        self._names = (f"anet_{number}" for number in itertools.count())
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        (folder / "password").write_text(PASSWORD)
        if _AS:
            shutil.chown(folder, _AS["user"])
        how = ["--no-sync", "-U", "anet", "-A", "md5", "-E", "UTF8", "--locale", "C.UTF-8"]
        self._run("initdb", "-D", self._data, f"--pwfile={folder / 'password'}", *how)
        with (self._data / "postgresql.conf").open("a") as settings:
            settings.write(
                f"port = {self.port}\nlisten_addresses = '127.0.0.1'\n"
                f"unix_socket_directories = ''\nfsync = {'on' if durable else 'off'}\n"
            )

    @classmethod
    @contextlib.contextmanager
    def open(cls, durable=True):
        """Without `durable` it is quicker, and still survives its own restart."""
        with tempfile.TemporaryDirectory(prefix="anet-postgres-") as folder:
            server = cls(Path(folder), durable)
            server.start()
            try:
                yield server
            finally:
                server.stop("immediate")

    @property
    def pid(self):
        return int((self._data / "postmaster.pid").read_text().partition("\n")[0])

    def start(self):
        self._run("pg_ctl", "-D", self._data, "-l", self._data / "log", "-w", "start")

    def stop(self, mode="fast"):
        """`immediate` is a crash."""
        if (self._data / "postmaster.pid").exists():
            self._run("pg_ctl", "-D", self._data, "-m", mode, "-w", "stop")

    def upgrade_from(self, old):
        """Take over the databases of `old`, as `pg_upgrade` does for a new major version."""
        for server in (old, self):
            server.stop()
        (passwords := self._data.with_name("pgpass")).write_text(f"*:*:*:anet:{PASSWORD}")
        passwords.chmod(0o600)
        if _AS:
            shutil.chown(passwords, _AS["user"])
        folders = ["-b", old._bin, "-d", old._data, "-D", self._data, "-s", self._data.parent]
        how = [*folders, "-U", "anet", "--no-sync"]
        self._run("pg_upgrade", *how, cwd=self._data.parent, PGPASSFILE=str(passwords))
        self.start()

    def url(self, name):
        return f"postgresql://anet:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self, template=None):
        """Return the URL of a new database: an empty one, or a copy of the one at `template`."""
        name = next(self._names)
        like = f" TEMPLATE {template.rpartition('/')[2]}" if template else ""
        self.sql(self.url("postgres"), f"CREATE DATABASE {name}{like}")
        return self.url(name)

    def drop(self, url):
        self.sql(self.url("postgres"), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def sql(self, url, statement):
        return self._run("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statement, url).strip()

    def _run(self, program, *arguments, cwd="/", **variables):
        done = subprocess.run(
            [self._bin / program, *arguments],
            capture_output=True,
            text=True,
            cwd=cwd,
            env={"PATH": os.defpath} | variables,
            **_AS,
        )
        assert done.returncode == 0, done.stderr or done.stdout
        return done.stdout
