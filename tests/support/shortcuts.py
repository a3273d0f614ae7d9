"""Cheaper libraries, for the thousands of hubs and daemons that the tests start.

anet's own code is untouched. A command that is really executed takes none of these shortcuts.
"""

import asyncio
import contextlib
import functools
import types

import argon2
import fastapi.dependencies.utils
import fastapi.routing
import uvicorn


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
