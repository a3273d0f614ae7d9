"""Notices between hubs that share a database, other than stored events."""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from hub.protocol.base import Model
from hub.store.engines.base import Peers

log = logging.getLogger(__name__)


class ClusterNotice(Model):
    """A notice to other hubs, identified by the name of its class."""

    def written(self) -> str:
        return f"{type(self).__name__} {self.model_dump_json()}"


N = TypeVar("N", bound=ClusterNotice)
Action = Callable[[N], Awaitable[None] | None]


class Cluster:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._actions: defaultdict[str, list[tuple[type[ClusterNotice], Action[Any]]]] = (
            defaultdict(list)
        )

    @property
    def own_id(self) -> int:
        return self._peers.own_id

    def on(self, kind: type[N], act: Action[N]) -> None:
        """Register a handler. It blocks event delivery, so it must not wait long or write."""
        self._actions[kind.__name__].append((kind, act))

    def tell(self, notice: ClusterNotice, hub_id: int | None = None) -> None:
        if self._peers.possible:
            self._peers.tell(notice.written(), hub_id)

    async def tell_now(self, notice: ClusterNotice) -> None:
        await self._peers.tell_now(notice.written())

    async def hear(self, written: str) -> None:
        name, _, fields = written.partition(" ")
        for kind, act in self._actions.get(name, ()):
            try:
                if acting := act(kind.model_validate_json(fields)):
                    await acting
            except Exception:
                log.exception("Another hub's %s could not be acted on", name)
