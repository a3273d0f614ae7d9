"""Joining machines, each a real daemon process with a home of its own."""

import shlex

import httpx
import pytest

from anet_tui.daemon.certificates import own_tls
from anet_tui.settings import ServerConfig
from hub.client.tls import fingerprint
from tests.support.agents import GATED, release, runs
from tests.support.hub import PASSWORD
from tests.support.machines import join_words, shells
from tests.support.waiting import until


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with shells(tmp_path_factory.mktemp("machines")) as shell:
        hub = shell("hub")
        hub("up", "--port", 0, "--tls", "--invite-only")
        yield hub


def statuses(anet):
    return {node["alias"]: node["status"] for node in anet.json("node", "ls")}


def test_a_machine_joins_only_the_hub_that_the_line_names_and_can_leave(hub, machine):
    far = machine("far")
    line = join_words(hub)
    assert "this home's own" in hub.refusal(*line)
    assert "nothing was sent" in far.refusal(*line[:-1], "sha256:" + "0" * 64)
    assert "[certificate_mismatch]" in far.refusal(*line[:-2])
    assert not far.home.config_file.exists()
    far(*line)  # So the refused tries had not spent the code.
    assert far.json("whoami")["username"] == "admin" and far.config["token"] != hub.config["token"]
    reset = ["hub", "admin", "reset-user", "admin", "--yes"]
    assert "do this on that machine" in far.refusal(*reset, env=far.as_operator)

    far("node", "create", "leaver", "--runtime", "echo")
    joined = far.as_operator
    hub("credit", "grant", "leaver", 5, "--yes", env=hub.as_operator)
    assert "leaver has 5 credits on that hub" in far.run("leave", "--yes").err
    assert "[unauthorized]" in hub.refusal("whoami", env=joined)
    far("up", "--port", 0)
    assert (statuses(far), statuses(hub)["leaver"]) == ({"leaver": "idle"}, "offline")


def test_leaving_does_not_warn_of_a_token_that_is_revoked_already(hub, machine):
    far = machine("far")
    far(*join_words(hub))
    far("logout", env=far.as_operator)
    assert "not revoked" not in far.run("leave", "--yes").err


def test_a_node_deleted_from_afar_keeps_its_key_until_it_is_removed_at_home(hub, machine):
    far = machine("far")
    far(*join_words(hub))
    far("node", "create", "gone", "--runtime", "echo")
    said = hub.run("node", "rm", "gone", "--yes").err
    finish = said.split("`")[1]
    assert "key, settings and conversations stay" in said and (far.home.nodes / "gone").exists()
    until(lambda: f"deleted on the hub, or its token was revoked; `{finish}`" in far("status"))
    assert "deleted on the hub" in far.refusal("--id", "gone", "send", "gone", "hi")
    far(*finish.split()[1:], "--yes")
    far("node", "create", "gone", "--runtime", "echo")
    assert "stay" not in far.run("node", "rm", "gone", "--yes").err


def test_another_members_task_cannot_be_watched(hub, machine):
    hub("node", "create", "diary", "--runtime", "echo")
    member = machine("member")
    member(*join_words(hub, "--role", "member"), "--username", "nosy", input=PASSWORD)
    assert "private" in member.refusal("task", "watch", hub("send", "diary", "secret").strip())


@pytest.mark.slow
def test_a_joined_machine_is_run_from_the_first_and_outlasts_its_restart(hub, machine):
    far = machine("far")
    far(*join_words(hub))
    far("node", "create", "agent", "--runtime", "command", "--", *GATED)
    hub("node", "stop", "agent")
    first, second = (hub("send", "agent", text).strip() for text in "12")
    hub("node", "start", "agent")
    until(lambda: (far.cwd / "gate").exists())
    assert "Stopped" in hub("logs", "agent")
    hub("hub", "stop")
    until(lambda: release(far.cwd))
    assert "[hub_unreachable]" in far.refusal("hub", "status")
    assert "[hub_unreachable]" in far.refusal("send", "agent", "lost")  # No "may have arrived".
    hub("hub", "start")
    until(lambda: len(runs(far.cwd)) == 2 and release(far.cwd))
    hub("task", "watch", second)
    assert [far("task", "get", t, "--result") for t in (first, second)] == [
        "started 1",
        "started 2",
    ]
    assert far.json("hub", "status")["hub"].startswith("https://127.0.0.1:")


@pytest.mark.slow
def test_a_home_brings_its_nodes_along_and_a_bad_code_changes_nothing(hub, machine):
    hub("node", "create", "twin", "--runtime", "echo")
    old = machine("old")
    pid = old.up()
    for alias in ("mover", "twin"):
        old("node", "create", alias, "--runtime", "echo")
    before, line = old.config, join_words(hub, "--role", "member")
    expired = join_words(hub, "--role", "member", "--expires", 1e-7)
    ana = {"input": PASSWORD}
    assert "2 nodes" in old.refusal(*line)
    assert "[invite_expired]" in old.refusal(*expired, "--username", "ana", "--yes", **ana)
    assert (old.config, old.json("status")["pid"]) == (before, pid)

    joined = old.run(*line, "--username", "ana", "--yes", **ana)
    assert "ana, member of default" in joined.err
    advice = shlex.split(joined.err.split("`")[-2])
    assert advice[:3] == ["anet", "node", "rename"]
    old(*advice[1:-1], "twin-2")
    assert {"mover": "idle", "twin": "idle", "twin-2": "idle"}.items() <= statuses(hub).items()

    laptop, tokens = machine("laptop"), len(old.json("token", "ls"))
    assert "[invite_used]" in laptop.refusal(*line, "--username", "ana", **ana)
    assert not laptop.home.config_file.exists() and len(old.json("token", "ls")) == tokens
    line = join_words(hub, "--role", "viewer")
    assert "[username_taken]" in laptop.refusal(*line, "--username", "ana", input="x" + PASSWORD)
    assert "ana, member of default" in laptop.run(*line, "--username", "ana", **ana).err
    stranger = ["register", "--hub", line[1], *line[3:], "--username", "eve"]
    assert "invite only" in machine("stranger").refusal(*stranger, **ana)


@pytest.mark.slow
def test_a_swapped_certificate_is_refused_until_a_new_line_names_it(machine):
    hub, far, other = machine("hub"), machine("far"), machine("other")
    hub("up", "--port", 0, "--tls")
    far(*join_words(hub))
    far("node", "create", "agent", "--runtime", "echo")
    hub("down")
    other.home.server.mkdir(parents=True)
    tls = own_tls(other.home, ServerConfig(tls=True, port=1))
    assert "not a PEM certificate" in hub.refusal("up", "--tls-cert", tls.certificate_file)
    hub("up", "--tls-cert", tls.certificate_file, "--tls-key", tls.key_file)
    assert "[certificate_mismatch]" in far.refusal("whoami")
    assert "certificate" in far.run("doctor").out and statuses(hub) == {"agent": "offline"}
    line = join_words(hub)
    assert line[-1] == fingerprint(tls.certificate)
    far(*line)
    assert hub("send", "agent", "back", "--wait") == "back"


def test_plain_http_needs_consent_and_settings_can_be_taken_back(machine):
    hub, far = machine("hub"), machine("far")
    hub.up()
    port = httpx.URL(hub.config["hub"]).port
    public = f"http://127.1:{port}"  # Reaches 127.0.0.1, but anet takes it for a host's name.
    assert "other settings" in hub.refusal("up", "--public-url", public)
    hub("down")
    hub("up", "--public-url", public, "--trusted-proxy", "127.0.0.2")
    line = join_words(hub)
    assert (line[1], line[-1]) == (public, "--plain-http")
    assert "in the clear" in far.refusal(*line[:-1])
    far(*line)
    far("down")
    assert "listens on no port" in far.refusal("up", "--tls")
    hub("down")
    hub("up", "--public-url", "none", "--trusted-proxy", "none")
    assert ServerConfig.read(hub.home) == ServerConfig(port=port)
    assert "[foreign_host]" in far.refusal("whoami")
