import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from hub.store.engines.database_url import DatabaseUrl
from hub.store.store import Store
from tests.hub.insides import InsidePostgres, InsideSqlite
from tests.hub.wire import Wire
from tests.support.hub import TestHub


@pytest.fixture
def admin(hub):
    """The hub's admin, who owns the network that the tests share."""
    wire = Wire.of(hub.admin)
    wire.alias = "admin"
    return wire


@pytest.fixture
def nobody(hub):
    return Wire(hub.http, "")


@pytest.fixture
async def network(admin):
    return await admin.network_id()


@pytest.fixture
def person(hub):
    """With a role they are in the shared network alone, and otherwise in their own."""

    async def make(name, role=None):
        client = await hub.user(name, role)
        if role:
            await client.accounts.delete_network((await client.accounts.networks())[1].network_id)
        return Wire(hub.http, client.connection.token, name)

    return make


@pytest.fixture
async def worker(admin):
    return await admin.worker("w")


@pytest.fixture(scope="session")
def template_url(postgres):
    async def migrate(url):
        async with Store.open(DatabaseUrl.parse(url)):
            return url

    with ThreadPoolExecutor() as threads:  # `asyncio.run` would unset this thread's event loop.
        return threads.submit(asyncio.run, migrate(postgres.new_database())).result()


@pytest.fixture
def migrated_database(postgres, template_url):
    """A PostgreSQL database that has the hub's tables. Copying them is quicker than migrating."""
    url = postgres.new_database(template_url)
    yield DatabaseUrl.parse(url)
    postgres.drop(url)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def place(request, tmp_path):
    """Where the hub stores. Every test of the hub runs on both."""
    if request.param == "sqlite":
        return tmp_path
    return request.getfixturevalue("migrated_database")


@pytest.fixture
async def hub(place):
    async with TestHub.open(place) as hub:
        yield hub


@pytest.fixture
def database(hub, place):
    inside = InsidePostgres(place.whole) if isinstance(place, DatabaseUrl) else InsideSqlite(place)
    with contextlib.closing(inside):
        yield inside
