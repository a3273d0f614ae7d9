"""Notify the owner of failed tasks, offline nodes, host alerts and usage limits, if enabled."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from datetime import UTC, datetime

from channels.chats import TranscriptEntry, short_id
from channels.context import Context
from channels.incoming.people import People
from channels.jobs import retrying
from channels.models import Notice
from channels.outgoing.outbox import Outbox
from hub.protocol import limits
from hub.protocol.errors import AnetError
from hub.protocol.events import Event
from hub.protocol.nodes import pause
from hub.protocol.nodes.models import NodeStatus
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import TaskFilter
from hub.support.backoff import rest
from hub.support.clock import SKEW_SECONDS, earliest_now, latest_now

LOST_SECONDS = 30.0
"""A node that is back within this has only restarted."""
_NEWS_SECONDS = 86_400
_HOVERING_SECONDS = 3600  # A reading near its threshold crosses it again and again.
_ONE_BY_ONE = 5

News = AsyncIterator[tuple[str, str]]
"""A key, under which it is told once for as long as it holds, and the text."""


class Notices:
    def __init__(self, context: Context, people: People, outbox: Outbox) -> None:
        self._context = context
        self._people = people
        self._outbox = outbox
        self._stale: set[Notice] = set()
        self._wake = asyncio.Event()
        self._offline_since: dict[str, float] = {}
        self._sources = {
            "tasks": self._failed_tasks,
            "nodes": self._lost_nodes,
            "hosts": self._host_alerts,
            "limits": self._usage_limits,
        }

    async def wanted(self) -> list[Notice]:
        return [row["kind"] for row in await self._context.database.all("SELECT * FROM notices")]

    async def choose(self, kinds: Collection[Notice]) -> None:
        before = await self.wanted()
        async with self._context.database.write() as tx:
            for kind in set(before) - set(kinds):
                await tx.execute("DELETE FROM notices WHERE kind = :kind", kind=kind)
            for kind in set(kinds) - set(before):
                await tx.insert("notices", {"kind": kind, "since": earliest_now()})
        self._context.changed()
        self.refresh()

    def refresh(self, *kinds: Notice) -> None:
        self._stale.update(kinds or ("tasks", "nodes", "hosts", "limits"))
        self._wake.set()

    def notice(self, event: Event) -> None:
        if event.transition and event.transition.state is State.FAILED:
            self.refresh("tasks")
        elif event.node:
            self.refresh("nodes", "limits")
        elif event.kind == "servers":
            self.refresh("hosts")
        elif event.kind in ("reset", "ready"):
            self.refresh()

    async def keep_current(self) -> None:
        """Wait for a change or a timer, then send any new notices."""
        due = [since + LOST_SECONDS - time.monotonic() for since in self._offline_since.values()]
        await rest(self._wake, min((wait for wait in due if wait > 0), default=_NEWS_SECONDS))
        self._wake.clear()
        if self._offline_since:
            self._stale.add("nodes")
        try:
            await retrying(self._catch_up)
        except AnetError as error:
            self._context.note_error(error.message)
        except Exception:
            self._wake.set()  # For the next try.
            raise

    async def _catch_up(self) -> None:
        database = self._context.database
        chat = await self._people.owner_chat(database)
        await self._correct_future_times()
        for row in await database.all("SELECT * FROM notices"):
            if chat and (kind := row["kind"]) in self._stale:
                self._stale.remove(kind)
                try:
                    news = {key: text async for key, text in self._sources[kind](row["since"])}
                    await self._tell(chat, kind, news)
                except Exception:
                    self._stale.add(kind)
                    raise

    async def _correct_future_times(self) -> None:
        """Reset future timestamps left by a wrong clock, which would suppress notices."""
        database, now = self._context.database, latest_now()
        for table, column in (("notices", "since"), ("told", "at")):
            wrong = f"{column} > :now + {SKEW_SECONDS}"
            if await database.one(f"SELECT 1 FROM {table} WHERE {wrong}", now=now):
                async with database.write() as tx:
                    await tx.execute(f"UPDATE {table} SET {column} = :now WHERE {wrong}", now=now)

    async def _tell(self, chat: str, kind: str, news: dict[str, str]) -> None:
        async with self._context.database.write() as tx:
            told = {r["key"] for r in await tx.all("SELECT key FROM told WHERE kind = :k", k=kind)}
            for key in told - news.keys():
                await tx.execute(
                    "DELETE FROM told WHERE kind = :kind AND key = :key AND at <= :old",
                    kind=kind,
                    key=key,
                    old=time.time() - (_HOVERING_SECONDS if kind == "hosts" else 0),
                )
            fresh = [key for key in news if key not in told]
            for key in fresh:
                await tx.insert("told", {"kind": kind, "key": key, "at": time.time()})
            texts = [news[key] for key in fresh if news[key]]
            for text in texts if len(texts) <= _ONE_BY_ONE else ["\n\n".join(texts)]:
                await self._outbox.post(tx, chat, TranscriptEntry(text))

    async def _failed_tasks(self, since: float) -> News:
        """Yield failed tasks. Query the hub, since events around a crash can be missed."""
        start = datetime.fromtimestamp(max(since, earliest_now() - _NEWS_SECONDS), UTC)
        wanted = TaskFilter(state=[State.FAILED], changed_since=start, limit=limits.PAGE_ROWS)
        for task in reversed((await self._context.hub.tasks(wanted)).tasks):
            if task.readable and not await self._is_in_owners_chat(task.id):
                text = f"Task {short_id(task.id)} failed on {task.node}: {task.title}"
                yield f"{task.id}/{task.attempt}", f"{text}\n\n{task.detail or ''}".strip()

    async def _is_in_owners_chat(self, task_id: str) -> bool:
        return bool(
            await self._context.database.one(
                """SELECT 1 FROM people WHERE standing = 'owner' AND chat IN (
                    SELECT chat FROM turns WHERE task_id = :id
                    UNION SELECT chat FROM lines WHERE task_id = :id AND role != 'anet')""",
                id=task_id,
            )
        )

    async def _lost_nodes(self, since: float) -> News:
        now = time.monotonic()
        offline = [n for n in await self._context.hub.nodes() if n.status is NodeStatus.OFFLINE]
        self._offline_since = {n.id: self._offline_since.get(n.id, now) for n in offline}
        told = await self._context.database.all("SELECT key FROM told WHERE kind = 'nodes'")
        for node in offline:
            lost = now - self._offline_since[node.id] >= LOST_SECONDS
            if node.last_seen_at and (lost or {"key": node.id} in told):
                yield node.id, f"{node.alias}, on {node.host or 'its machine'}, has gone offline."

    async def _host_alerts(self, since: float) -> News:
        for server in await self._context.hub.servers():
            if server.alert_level != "green" and not server.stale:
                text = f"{server.hostname} is {server.alert_level}: {'; '.join(server.alerts)}"
                yield f"{server.id}/{server.alert_level}", text
                if server.alert_level == "red":  # Getting better is no alarm.
                    yield f"{server.id}/yellow", ""

    async def _usage_limits(self, since: float) -> News:
        hub = self._context.hub
        me = await hub.whoami()
        for notice in pause.notices([n for n in await hub.nodes() if n.owner_id == me.user_id]):
            if notice.pause.by_provider:
                yield notice.pause.id, notice.sentence(f"/resume {notice.aliases[0]}")
