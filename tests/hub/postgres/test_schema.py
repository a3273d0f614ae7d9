"""The two engines hold the same tables, and PostgreSQL's are made once."""

import asyncio
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.protocol.errors import AnetError
from hub.sqlite.migrations import load_migrations
from hub.store.engines.database_url import DatabaseUrl
from hub.store.engines.postgres.connections import connect, failing_clearly
from hub.store.engines.postgres.dialect import escaped, unescaped
from hub.store.store import Store
from tests.support.hub import refused


def test_both_engines_have_the_same_columns_and_indexes(database):
    file = sqlite3.connect(":memory:")
    file.executescript(";".join(load_migrations("hub.store.engines.sqlite")))
    ours = "name NOT LIKE '%!_index%' ESCAPE '!' AND name NOT LIKE 'sqlite%'"
    columns = file.execute(
        f"""SELECT t.name, c.name FROM (SELECT name FROM sqlite_schema
            WHERE type = 'table' AND {ours}) t, pragma_table_info(t.name) c"""
    )
    assert set(columns) == set(
        database.select(
            """SELECT table_name, column_name FROM information_schema.columns
               WHERE table_schema = 'public'
                 AND table_name NOT IN ('notices', 'anet_format', 'origin')"""
        )
    )
    indexes = file.execute(f"SELECT name FROM sqlite_schema WHERE type = 'index' AND {ours}")
    assert set(indexes) <= set(database.select("SELECT indexname FROM pg_indexes"))
    file.close()


async def test_hubs_that_start_together_migrate_once(database_url, postgres):
    place = DatabaseUrl.parse(database_url)

    async def start():
        async with Store.open(place) as store:
            return (await store.events.head())[0]

    assert len(set(await asyncio.gather(*(start() for _ in range(4))))) == 1
    assert postgres.sql(place.whole, "SELECT count(*) FROM hub") == "1"


async def test_a_newer_database_is_refused(place, database):
    database.execute("INSERT INTO anet_format VALUES (99)")
    with refused("storage_failed", "newer anet") as caught:
        async with Store.open(place):
            pass
    assert "sesame" not in caught.value.message


@given(st.text("\0\ufdd001a"))
def test_any_text_survives_a_database_that_has_no_nul(text):
    assert "\0" not in escaped(text) and unescaped(escaped(text)) == text


async def test_a_connection_that_closes_in_mid_query_is_explained(database_url):
    url = DatabaseUrl.parse(database_url)
    connection = await connect(url)
    with pytest.raises(AnetError, match="closed in the middle"), failing_clearly(url):
        await connection.execute("SELECT pg_terminate_backend(pg_backend_pid())")
