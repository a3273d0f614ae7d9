"""What an account had stored before there were quotas is counted, and can still be read."""

import pytest

from anet_tui.daemon.launcher import stop_daemon
from tests.release.installation import PASSWORD, Machine
from tests.release.releases import RELEASES, Release

pytestmark = pytest.mark.slow


@pytest.mark.timeout(300)
@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_the_upgrade_counts_each_accounts_data_and_binds_its_aids(engine, request, tmp_path):
    old = Release.install(RELEASES[min(RELEASES)], tmp_path / "release").programs
    database = request.getfixturevalue("database_url") if engine == "postgres" else None
    hub, sam = (Machine(tmp_path / name, old) for name in ("hub", "sam"))
    (file := tmp_path / "in.bin").write_bytes(bytes(300_000))
    (unused := tmp_path / "unused.bin").write_bytes(bytes(400_000))
    try:
        hub("up", "--port", 0, env={"ANET_DATABASE_URL": database} if database else {})
        sam("register", "--hub", hub.config["hub"], "--username", "sam", input=PASSWORD)
        sam("up")
        sam("node", "create", "echo", "--runtime", "echo")
        task = sam.json("send", "echo", "x" * 100_000, "--attach", file, "--wait")
        sam.refusal("send", "ehco", "look", "--attach", unused)
        sam("down")
        hub("down")

        hub, sam = (Machine(tmp_path / name) for name in ("hub", "sam"))
        hub("up")
        assert [a["used"] // 100_000 for a in hub.json("hub", "admin", "users")] == [0, 9]
        hub.operator("hub", "admin", "quota", "sam", "1K")
        assert sam.json("task", "get", task["id"])["result"] == task["result"]
        assert "[quota_exceeded]" in sam.refusal("send", "echo", "more")
        assert sam.json("uploads", "clear")["size"] == 400_000
        hub("prune", "--older-than", "1s", "--yes")
        assert sam.json("whoami")["storage"]["used"] < 20_000
        given = ["hub", "admin", "assign-aid", task["node_aid"], "admin", "--yes"]
        assert "has a node" in hub.refusal(*given, env=hub.as_operator)
    finally:
        for machine in (sam, hub):
            stop_daemon(machine.home)
