import pytest

from tests.support.postgres import require_postgres
from tests.torture.database import Database
from tests.torture.short import SECONDS, short_run

pytestmark = pytest.mark.slow


@pytest.mark.timeout(SECONDS)
def test_two_hubs_keep_every_promise_though_their_database_crashes(tmp_path):
    require_postgres()
    with Database.open() as database:
        happened, _ = short_run(tmp_path, database)
    assert happened.faults["database restart", "database"]
