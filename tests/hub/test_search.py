import gc
import sqlite3
from itertools import pairwise

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from hub.protocol.messages import NewMessage
from hub.protocol.search import SearchQuery
from hub.protocol.tasks.models import TaskFilter
from hub.protocol.tasks.work import Outcome
from hub.services import search
from hub.sqlite.migrations import load_migrations, migrate
from hub.store.search.index import SearchStore
from hub.store.search.terms import fold, terms_for, terms_of
from tests.hub.insides import only_on_sqlite
from tests.support.hub import TestHub, refused, send

TEXTS = {
    "path": "Fix the Authentication in src/auth.py",
    "snake": "check_token is slow",
    "camel": "Why does preCheckTokenNow fail on GitHub's HTTPServer with sha256?",
    "chinese": "请查看gpu节点状态，然后重启",
    "apart": "节日的点心 py auth src",
    "accents": "Die Straße zum Café, ＷＩＤＥ",
    "syntax": 'a OR b NEAR(c) "quoted" col:umn -minus C++ 100%',
}


async def find(client, words, **more):
    return (await client.search(SearchQuery(words=words, **more))).hits


async def test_what_words_find(hub):
    await hub.node("w")
    names = {(await send(hub.admin, "w", text)).id: name for name, text in TEXTS.items()}
    expected = {
        "authent": {"path"},
        "AUTH": {"path", "apart"},
        "src/auth.py": {"path"},
        "token": {"snake", "camel"},
        "check_token": {"snake"},
        "checkToken": {"camel"},
        "github server 256": {"camel"},
        "token slow": {"snake"},
        "token missing": set(),
        "节点": {"chinese"},
        "点": {"chinese", "apart"},
        "态": {"chinese"},
        "节点状态，重启": set(),
        "gpu节点 重启": {"chinese"},
        "strasse cafe wide": {"accents"},
        '"token slow"': {"snake"},
        "slow OR fail": set(),
        "NEAR(c) col:umn -minus": {"syntax"},
        "c++": {"syntax"},
        "100%": {"syntax"},
        "auth*": {"path", "apart"},
    }
    found = {words: {names[hit.id] for hit in await find(hub.admin, words)} for words in expected}
    assert found == expected
    with refused("invalid_input", "no word"):
        await find(hub.admin, '" * ->')


@seed(8)
@settings(max_examples=300, deadline=None, database=None)
@given(st.text())
def test_each_word_of_a_text_is_indexed_as_it_is_looked_for(text):
    stored = terms_of([text]).split()
    for word in fold(text).split():
        for term in terms_for(word):
            assert any(
                s == term.text or (term.is_start and s.startswith(term.text)) for s in stored
            )


async def test_results_failures_and_messages_are_found_with_their_line(hub):
    node = await hub.node("w")
    task = await send(hub.admin, "w", "Count the geese")
    assert not await find(hub.admin, "eleven")
    await node.complete("First line\nDie Straße  has ELEVEN of them\nLast line")
    (hit,) = await find(hub.admin, "geese eleven")
    assert (hit.id, hit.state, hit.to, hit.found_in) == (task.id, "completed", "w", "result")
    assert dict(hit.excerpt) == {
        "before": "Die Straße has ",
        "match": "ELEVEN",
        "after": " of them",
    }

    await send(hub.admin, "w")
    await node.fail()
    assert [hit.found_in for hit in await find(hub.admin, "broke")] == ["detail"]

    message = await hub.admin.send_message(NewMessage(to="w", text="More geese"))
    assert [hit.id for hit in await find(hub.admin, "geese")] == [message.id, task.id]
    assert [hit.id for hit in await find(hub.admin, "geese", kind="task")] == [task.id]
    await hub.node("other")
    assert not await find(hub.admin, "geese", node="other")


async def test_pages_hold_each_match_once_newest_first(hub):
    await hub.node("w")
    sent = []
    for number in range(7):
        sent.append((await send(hub.admin, "w", "a.b")).id)
        await send(hub.admin, "w", "b a")
        if number % 2:
            sent.append((await hub.admin.send_message(NewMessage(to="w", text="a.b"))).id)
    found, cursor = [], None
    while cursor or not found:
        page = await hub.admin.search(SearchQuery(words="a.b", limit=3, cursor=cursor))
        found, cursor = found + [hit.id for hit in page.hits], page.next_cursor
    assert found == sent[::-1]
    with refused("invalid_input", "cursor"):
        await find(hub.admin, "a", cursor="x")


async def test_only_those_who_may_read_it_find_it(hub):
    owner, sender, other = [await hub.user(name, "member") for name in ("ann", "bob", "cyd")]
    await hub.node("w", owner)
    await send(sender, "w", "classified")
    await sender.send_message(NewMessage(to="w", text="classified"))
    readers = (hub.admin, owner, sender, other, await hub.user("stranger"))
    assert [len(await find(reader, "classified")) for reader in readers] == [2, 2, 2, 0, 0]
    assert not (await other.search(SearchQuery(words="classified", limit=1))).next_cursor


async def test_a_sender_in_another_network_does_not_find_what_the_node_keeps_from_them(hub):
    node, stranger = await hub.node("w"), await hub.user("stranger")
    await node.publish(policy="open")
    await send(stranger, node.aid, "Translate this")
    attempt = (await node.take()).attempt
    await node.link.finish(Outcome(attempt=attempt, reason="backend_failed", detail="/secret/path"))
    assert await find(stranger, "translate")
    assert await find(hub.admin, "secret")
    assert not await find(stranger, "secret")


async def test_a_text_with_too_many_words_to_index_is_still_found(hub):
    await hub.node("w")
    task = await send(hub.admin, "w", " ".join(f"w{number}x" for number in range(60_000)))
    assert [hit.id for hit in await find(hub.admin, "w59999x")] == [task.id]
    assert not await find(hub.admin, "w60000x")


@pytest.mark.parametrize("indexed", [True, False])
@only_on_sqlite
async def test_a_pruned_row_leaves_no_words_behind(hub, database, indexed):
    await hub.node("w")
    await send(hub.admin, "w", "ephemeral")
    await hub.admin.send_message(NewMessage(to="w", text="ephemeral"))
    if indexed:
        await hub.services.search.index_backlog()
    database.execute(
        "PRAGMA foreign_keys = ON; DELETE FROM task_texts; DELETE FROM tasks; DELETE FROM messages"
    )
    await send(hub.admin, "w", "successor")  # It is given the same number.
    assert not await find(hub.admin, "ephemeral")
    assert await find(hub.admin, "successor")
    for index in ("task_index", "message_index"):
        assert not database.select(f"SELECT rowid FROM {index}('ephemeral')")


@pytest.mark.slow
async def test_a_backlog_that_a_stopped_hub_left_is_indexed_latest_first(tmp_path, monkeypatch):
    old = sqlite3.connect(tmp_path / "hub.db", isolation_level=None)
    migrate(old, 0, load_migrations("hub.store.engines.sqlite")[:2])  # As 0.1.0 has it.
    old.executemany(
        """INSERT INTO messages (id, network_id, kind, sender, sender_id, sender_user_id,
                                 to_user_id, title, created_at, text)
           VALUES (?1, '', 'message', 's', '', '', '', '', ?1, 'note' || ?1 || 'x')""",
        [(number,) for number in range(300)],
    )
    async with TestHub.open(tmp_path) as hub:
        me = await hub.admin.whoami()
        old.execute(
            "UPDATE messages SET network_id = ?, to_user_id = ?", (me.network_id, me.user_id)
        )
        old.close()
        monkeypatch.setattr(search, "PATIENCE_SECONDS", 0)
        page = await hub.admin.search(SearchQuery(words="note299x"))
        assert page.hits and page.indexing
        monkeypatch.undo()
        page = await hub.admin.search(SearchQuery(words="note0x"))
        assert page.hits and not page.indexing


async def test_long_results_are_read_once_and_a_few_at_a_time(hub, monkeypatch):
    node, read, real = await hub.node("w"), [], SearchStore.parts
    monkeypatch.setattr(SearchStore, "parts", lambda *args: read.append(args[2]) or real(*args))
    for _ in range(3):
        await send(hub.admin, "w")
    for _ in range(3):
        await node.complete("long " * 200_000)
    assert not await find(hub.admin, "absent")
    assert read == [{3}, {2}, {1}]


async def test_a_text_of_nothing_but_accents_does_not_stall_the_hub(hub):
    await hub.node("w")
    await send(hub.admin, "w", "a" + "\u0316\u0301" * 250_000 + " needle")
    assert [hit.excerpt.match for hit in await find(hub.admin, "needle")] == ["needle"]


@only_on_sqlite
async def test_it_goes_on_after_the_file_was_vacuumed_from_outside(hub, database):
    await hub.node("w")
    for count in (1, 2):
        await send(hub.admin, "w", "needle")
        database.execute("VACUUM")
        assert len(await find(hub.admin, "needle")) == count


@pytest.mark.slow
@only_on_sqlite
async def test_indexing_and_paging_leave_no_prepared_statement_behind(hub):
    async def statements_after(tasks):
        for number in range(tasks):
            await send(hub.admin, "w", f"errand {tasks} {number}")
        await hub.services.search.index_backlog()
        await hub.admin.tasks(TaskFilter())
        gc.collect()
        return sum(type(each).__qualname__ == "Statement" for each in gc.get_objects())

    await hub.node("w")
    await statements_after(1)
    before = await statements_after(2)
    counts = [await statements_after(tasks) for tasks in range(3, 15)]
    # A leak adds some in every round. A sweep that runs for the first time adds many, in one.
    assert sum(later > earlier for earlier, later in pairwise([before, *counts])) <= 3
