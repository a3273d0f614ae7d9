"""A network's throughput, failures and cost over time. Every member may see them."""

from hub.protocol.activity import ActivityQuery, Period
from hub.services.callers import Caller
from hub.store.store import Store


class Activity:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def periods(self, caller: Caller, wanted: ActivityQuery) -> list[Period]:
        caller.require_person()
        return await self._store.activity.periods(caller.network_id, wanted)
