"""A running hub stops once a newer one has upgraded their database."""

import httpx
import pytest

from hub.store.engines.database_url import DatabaseUrl
from tests.support.hub import TestHub, refused
from tests.support.waiting import until

pytestmark = pytest.mark.slow

UPGRADE = "INSERT INTO anet_format SELECT max(version) + 1 FROM anet_format"


async def test_the_very_next_write_is_refused(postgres, database_url):
    async with TestHub.open(DatabaseUrl(database_url)) as hub:
        postgres.sql(database_url, UPGRADE)  # It blocks the loop, so the hub has had no look.
        with refused("storage_failed", "newer anet"):
            await hub.services.accounts.sign_in_admin()
    assert postgres.sql(database_url, "SELECT count(*) FROM tokens") == "1"


def test_a_daemon_stops_serving_and_says_why(machine, variable, postgres, database_url):
    anet = machine("hub")
    anet("up", "--port", 0, env=variable)
    anet("node", "create", "echo", "--runtime", "echo")
    postgres.sql(database_url, UPGRADE)
    until(lambda: httpx.get(f"{anet.config['hub']}/health").status_code == 503)
    assert "upgrade anet" in anet.refusal("task", "ls")
    assert "upgrade anet" in anet.run("send", "echo", "late").err
    assert "upgrade anet" in anet.run("doctor").out
    assert "upgrade anet" in anet.home.log_file.read_text()
    assert postgres.sql(database_url, "SELECT count(*) FROM tasks") == "0"
