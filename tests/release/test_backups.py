"""Today's restore, with a backup and a replaced home that a release has written."""

import pytest

from anet_tui.daemon.launcher import stop_daemon
from tests.release.installation import Machine

pytestmark = pytest.mark.slow


def test_the_releases_revocations_hold(release, tmp_path):
    old, new = Machine(tmp_path, release.programs), Machine(tmp_path)
    try:
        old.up()
        revoked, kept = (old.json("token", "create", name) for name in ("leaked", "script"))
        old("backup", file := tmp_path / "copy.zip")
        old("token", "revoke", revoked["id"])
        old("down")
        assert revoked["id"] in new.run("restore", file, "--yes").err.partition("stay so")[2]
        assert not list(new.home.server.glob("hub.db.v*"))
        new.up()
        listed = [token["token_id"] for token in new.json("token", "ls")]
        assert kept["id"] in listed and revoked["id"] not in listed
    finally:
        stop_daemon(new.home)
