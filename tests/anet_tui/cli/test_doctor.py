import json
import socket

import httpx
import pytest

from anet_tui.cli.doctor.hub import clock_finding
from tests.support.command import BIN
from tests.support.terminal import ENTER, Terminal


def findings(anet, *options, **run):
    """All that is not simply well, as `status: message`."""
    done = anet.run("doctor", "--json", *options, **run)
    found = json.loads(done.out)["findings"]
    assert done.returncode == any(row["status"] == "problem" for row in found)
    return [f"{row['status']}: {row['message']}" for row in found if row["status"] != "ok"]


@pytest.mark.slow
def test_modes_and_dead_tokens_are_repaired_but_a_deleted_node_stays_deleted(anet, home):
    anet.up()
    for alias in ("revoked", "deleted"):
        anet("node", "create", alias, "--runtime", "echo")
    assert findings(anet) == []

    (token,) = (t for t in anet.json("token", "ls") if t["name"] == "node:revoked")
    anet("token", "revoke", token["token_id"])
    headers = {"Authorization": f"Bearer {anet.config['token']}"}
    httpx.delete(f"{anet.config['hub']}/v1/nodes?node=deleted", headers=headers, trust_env=False)
    home.config_file.chmod(0o644)
    anet("logout")
    (home.nodes / "revoked/token.json").chmod(0o640)
    modes, own, *nodes = findings(anet)
    assert "revoked/token.json; run `anet doctor --fix`" in modes and "anet login" in own
    assert len(nodes) == 2

    modes, own, *_ = findings(anet, "--fix", "--yes")
    assert modes == "fixed: Made 1 path private." and "Only the operator" in own
    assert "not theirs" in findings(anet, "--fix", "--yes", env={"ANET_TOKEN": "x"})[0]
    with Terminal([BIN / "anet", "doctor", "--fix"], anet.env, anet.cwd, (200, 24)) as terminal:
        terminal.see("Sign this home in as the hub's admin?")
        terminal.type("y", ENTER)
        terminal.see("Gave revoked a new token.", "The hub no longer has deleted")
        assert terminal.exit_code() == 1
    assert [node["alias"] for node in anet.json("node", "ls")] == ["revoked"]
    assert findings(anet, "--revive", "deleted", "--yes", env=anet.as_operator) == []
    assert [anet("send", alias, "hi", "--wait") for alias in ("revoked", "deleted")] == ["hi"] * 2


def test_it_works_with_nothing_running(anet, home, project):
    assert "`anet up` makes it" in findings(anet)[0] and not home.path.exists()
    anet.up()
    program = project / "agent"
    program.touch(0o700)
    anet("node", "create", "lost", "--runtime", "command", "--", program)
    anet("node", "create", "typo", "--runtime", "echo")
    program.unlink()
    (home.nodes / "typo/config.json").write_text("{,}")
    lost, typo = findings(anet)
    assert f"'{program}' was not found" in lost and "line 1, column 2" in typo
    anet("down")
    with socket.create_server(("127.0.0.1", httpx.URL(anet.config["hub"]).port)) as squatter:
        daemon, port, *nodes = findings(anet)
        squatter.setblocking(False)
        with pytest.raises(BlockingIOError):  # No token went to whoever has the port.
            squatter.accept()
    assert "anet up" in daemon and "taken by another program" in port and nodes == [lost, typo]
    home.config_file.write_text("[]")
    assert "one JSON object" in findings(anet)[0]


def test_a_slow_answer_is_no_wrong_clock():
    assert clock_finding(asked=1000, hub_time=1001, answered=1090).ok
    assert "2m00s ahead of" in clock_finding(asked=1120, hub_time=1000, answered=1121).message
    assert "2m00s behind" in clock_finding(asked=999, hub_time=1120, answered=1000).message
