import pytest

from hub.store.engines.database_url import DatabaseUrl
from tests.support.hub import TestHub


@pytest.fixture
def place(database_url):
    return DatabaseUrl.parse(database_url)


@pytest.fixture
async def other(hub, place):
    """A second hub on the same database."""
    async with TestHub.open(place) as other:
        yield other
