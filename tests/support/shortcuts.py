"""A cheaper start and stop, for the thousands of hubs and daemons that the tests run.

A command that is really executed takes none of these shortcuts.
"""

import asyncio
import contextlib
import functools
import sqlite3
import types

import argon2
import fastapi.dependencies.utils
import fastapi.routing
import uvicorn

from hub.sqlite import database


def take_shortcuts():
    argon2.PasswordHasher.__init__ = functools.partialmethod(
        argon2.PasswordHasher.__init__, time_cost=1, memory_cost=8, parallelism=1
    )
    _shorten_pauses(uvicorn.Server, "shutdown")
    _shorten_pauses(uvicorn.Server, "_wait_tasks_to_complete")
    # Each app would build the validators of every route anew.
    _remember(fastapi.routing, "create_model_field", lambda field: True)
    # A dependency may hold a daemon, which must be freed with its test.
    _remember(fastapi.dependencies.utils, "analyze_param", lambda details: details.field)
    _copy_new_databases()


def _copy_new_databases():
    """Migrate the first new SQLite file of each kind, and copy its pages into the later ones."""
    migrate, templates = database.migrate, {}

    def copying(connection, version, migrations):
        kind = (version, *connection.execute("PRAGMA auto_vacuum"), *migrations)
        if template := templates.get(kind):
            template.backup(connection)
            if connection.execute("PRAGMA table_info(hub)").fetchall():
                connection.execute("UPDATE hub SET id = lower(hex(randomblob(6)))")
            return
        migrate(connection, version, migrations)
        if version == 0:
            connection.backup(template := sqlite3.connect(":memory:", check_same_thread=False))
            templates[kind] = template

    database.migrate = copying


def _shorten_pauses(owner, name):
    """Make the method's `asyncio.sleep(0.1)` last 2 ms, and nobody else's."""
    method = getattr(owner, name)
    hurried = types.SimpleNamespace(**vars(asyncio))
    hurried.sleep = lambda seconds: asyncio.sleep(seconds / 50)
    names = method.__globals__ | {"asyncio": hurried}
    setattr(owner, name, types.FunctionType(method.__code__, names, name, method.__defaults__))


def _remember(module, name, worth_keeping):
    """Cache a function that takes keywords, for the calls whose arguments can be hashed."""
    function, results = getattr(module, name), {}

    def remembering(**arguments):
        key = tuple(
            (word, type(value), frozenset(value) if isinstance(value, set) else value)
            for word, value in arguments.items()
        )
        with contextlib.suppress(KeyError, TypeError):
            return results[key]
        result = function(**arguments)
        if worth_keeping(result):
            with contextlib.suppress(TypeError):
                results[key] = result
        return result

    setattr(module, name, remembering)
