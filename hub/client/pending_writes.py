"""A hook that tells a program while a request that may change data is in progress."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

watcher: ContextVar[Callable[[], AbstractContextManager[None]]] = ContextVar(
    "watcher", default=nullcontext
)
"""Entered as such a request begins, and left with its answer or its failure."""


def watched(method: str) -> AbstractContextManager[None]:
    return nullcontext() if method == "GET" else watcher.get()()
