import pytest

from tests.support.hub import TestHub


@pytest.fixture
def place(migrated_database):
    return migrated_database


@pytest.fixture
async def other(hub, place):
    """A second hub on the same database."""
    async with TestHub.open(place) as other:
        yield other
