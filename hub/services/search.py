"""Full-text search of the tasks and messages that the caller may read."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from typing import get_args

from hub.protocol.errors import AnetError, Reason
from hub.protocol.search import Excerpt, Hit, Kind, SearchPage, SearchQuery
from hub.services import access
from hub.services.callers import Caller
from hub.services.nodes.registry import NodeRegistry
from hub.store.records import TaskRecord
from hub.store.search.index import IndexedPart
from hub.store.search.terms import Term, fold, terms_for
from hub.store.sql import cursor_number
from hub.store.store import Store

PATIENCE_SECONDS = 3.0
"""For catching up, and then for filling a page."""

_KINDS: tuple[Kind, ...] = get_args(Kind)
_BACKGROUND_SHARE = 0.1
_AROUND_WORDS = "\"'`“”‘’「」*?!,;。"
_BEFORE, _AFTER = 24, 160


class SearchService:
    def __init__(self, store: Store, registry: NodeRegistry) -> None:
        self._store = store.search
        self._registry = registry

    async def index_backlog(self) -> None:
        """Index pending items, with long pauses so that indexing barely slows down sends."""
        started = time.monotonic()
        while await self._store.index_batch():
            await asyncio.sleep((time.monotonic() - started) * (1 / _BACKGROUND_SHARE - 1))
            started = time.monotonic()

    async def page(self, caller: Caller, wanted: SearchQuery) -> SearchPage:
        caller.require_person()
        words, terms = _parse(wanted.words)
        node_id = await self._registry.id_of(caller, wanted.node)
        places = _places(wanted.cursor)
        indexing = not await self._catch_up()

        async def newest_first(kind: Kind) -> AsyncIterator[access.Item]:
            scope, before = access.scope_of(caller), places[kind]
            while found := await self._store.candidates(
                kind, terms, scope, node_id, before, wanted.limit + 1
            ):
                for item in found:
                    yield item
                before = found[-1].seq

        streams = {kind: newest_first(kind) for kind in _KINDS if wanted.kind in (None, kind)}
        heads = {kind: await anext(stream, None) for kind, stream in streams.items()}
        hits: list[Hit] = []
        deadline = time.monotonic() + PATIENCE_SECONDS
        while waiting := [(item.created_at, kind, item) for kind, item in heads.items() if item]:
            _, kind, item = max(waiting)
            if hit := await self._hit(caller, kind, item, words):
                hits.append(hit)
            places[kind], heads[kind] = item.seq, await anext(streams[kind], None)
            if len(hits) == wanted.limit or time.monotonic() > deadline:
                break
        cursor = "-".join(str(places[kind] or 0) for kind in _KINDS)
        more = any(heads.values())
        return SearchPage(hits=hits, next_cursor=cursor if more else None, indexing=indexing)

    async def _catch_up(self) -> bool:
        """Index pending items for a limited time. Return whether all are now indexed."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while await self._store.index_batch():
            if time.monotonic() > deadline:
                return False
        return True

    async def _hit(
        self, caller: Caller, kind: Kind, item: access.Item, words: list[str]
    ) -> Hit | None:
        if not access.may_read(caller, item):
            return None
        stored = (await self._store.parts(kind, [item.seq])).get(item.seq, [])
        parts = [part for part in stored if part.name != "detail"]
        known = dict(item) | {"kind": kind, "state": None}
        if isinstance(item, TaskRecord):
            parts.append(IndexedPart("detail", access.task_for(caller, item).detail or ""))
            known |= {"to": item.node, "state": item.state}
        found = await asyncio.to_thread(_locate, words, parts)
        return Hit.model_validate(known | found) if found else None


def _parse(typed: str) -> tuple[list[str], set[Term]]:
    words = [bare for word in fold(typed).split() if (bare := word.strip(_AROUND_WORDS))]
    if terms := {term for word in words for term in terms_for(word)}:
        return words, terms
    raise AnetError(Reason.INVALID_INPUT, "There is no word to search for; type a letter or digit.")


def _places(cursor: str | None) -> dict[Kind, int | None]:
    tasks, _, messages = (cursor or "0-0").partition("-")
    return {"task": cursor_number(tasks) or None, "message": cursor_number(messages) or None}


def _locate(words: list[str], parts: list[IndexedPart]) -> dict[str, object] | None:
    """Return the location and excerpt of the longest word, or None if any word is missing."""
    folded = [fold(part.text) for part in parts]
    if not all(any(word in text for text in folded) for word in words):
        return None
    word = max(words, key=len)
    part, text = next((p, text) for p, text in zip(parts, folded, strict=True) if word in text)
    at = text.index(word)
    start, end = _unfolded(part.text, at), _unfolded(part.text, at + len(word))
    return {"found_in": part.name, "excerpt": _excerpt(part.text, start, end)}


def _unfolded(text: str, at: int) -> int:
    """Map an offset in the folded text, whose length may differ, to an offset in `text`."""
    place = 0
    for step in (4096, 64, 1):
        while (piece := text[place : place + step]) and (size := len(fold(piece))) <= at:
            place, at = place + len(piece), at - size
    return place


def _excerpt(text: str, start: int, end: int) -> Excerpt:
    before = text[max(start - _BEFORE - 1, 0) : start].rpartition("\n")[2]
    after = text[end : end + _AFTER + 1].partition("\n")[0]
    before = "…" + before[1:] if len(before) > _BEFORE else before
    after = after[:-1] + "…" if len(after) > _AFTER else after
    return Excerpt(
        before=re.sub(r"\s+", " ", before).lstrip(),
        match=text[start:end],
        after=re.sub(r"\s+", " ", after).rstrip(),
    )
