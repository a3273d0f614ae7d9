"""The PostgreSQL that two hubs share."""

import contextlib

from tests.support.postgres import Postgres


class Database:
    def __init__(self, server):
        self._server = server
        self.url = server.new_database()

    @classmethod
    @contextlib.contextmanager
    def open(cls):
        with Postgres.open() as server:
            yield cls(server)

    def crash_and_restart(self):
        self._server.stop("immediate")
        self._server.start()
