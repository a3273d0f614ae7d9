"""The daemon as a real process, started and stopped by the real command."""

import json
import os
import signal
import socket
import threading
import uuid

import httpx
import pytest

from anet_tui.daemon import sockets
from anet_tui.daemon.launcher import stop_daemon
from node.home import Home
from tests.support.agents import GATED, gone, release, runs
from tests.support.command import Anet
from tests.support.waiting import until


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_the_first_start_sets_everything_up_and_later_ones_remember_it(anet, home):
    pid = anet.up()
    config, status = json.loads(home.config_file.read_text()), anet.json("status")
    assert (status["hub"], status["pid"], status["nodes"]) == (config["hub"], pid, [])
    assert config["token"].startswith("utok_") and config["network_id"].startswith("net_")
    assert "already runs" in anet.refusal("up", "--foreground")
    assert "other settings" in anet.refusal("up", "--port", 1)
    assert "already up" in anet.run("up").err
    anet("down")
    assert gone(pid) and "anet up" in anet.refusal("send", "x", "y")
    assert json.loads(anet.run("status", "--json").out)["pid"] is None

    home.config_file.write_text(json.dumps(config | {"mine": 1, "hub": None}))
    anet.up()
    rewritten = json.loads(home.config_file.read_text())
    assert (rewritten["hub"], rewritten["mine"]) == (config["hub"], 1)
    assert config["token"] not in anet("logs") and "Warning" not in anet("logs")


def test_a_new_home_takes_another_port_if_the_default_is_taken(monkeypatch, taken_port):
    monkeypatch.setattr(sockets, "DEFAULT_PORT", taken_port)
    with sockets.hub_socket("127.0.0.1", None) as listener:
        assert listener.getsockname()[1] != taken_port


def test_a_start_that_cannot_work_says_why(anet, home, taken_port):
    assert f"Port {taken_port} is taken" in anet.refusal("up", "--port", taken_port)
    home.config_file.write_text('{"hub": "x",}')
    assert f"{home.config_file} is not valid JSON (line 1" in anet.refusal("up")
    assert home.config_file.read_text() == '{"hub": "x",}'


def test_a_deep_home_works_from_a_folder_with_packages_named_like_ours(tmp_path, project):
    (project / "hub.py").write_text("raise SystemExit('the wrong hub')")
    anet = Anet(Home(tmp_path / ("深" * 60)), project)
    try:
        assert anet.up() == anet.json("status")["pid"]
    finally:
        stop_daemon(anet.home)


def test_down_ends_the_agents_and_fails_their_runs_as_interrupted(anet, project):
    anet.up()
    anet("node", "create", "agent", "--runtime", "command", "--", *GATED)
    waiting = anet.start("send", "agent", "work", "--wait")
    until(lambda: (project / "gate").exists())
    anet("down")
    assert gone(*runs(project))
    assert "[interrupted]" in waiting.communicate()[1] and waiting.returncode == 1


def test_after_sigkill_no_agent_works_on_and_no_run_repeats(anet, project):
    pid = anet.up()
    anet("node", "create", "agent", "--runtime", "command", "--", *GATED)
    cut = anet("send", "agent", "first").strip()
    with anet.start("task", "watch", cut) as watching:
        assert watching.stdout.read(len("started ")) == "started "
        waiting = anet.start("send", "agent", "second", "--wait")
        until(lambda: anet.json("node", "ls")[0]["queued"] == 1)
        os.kill(pid, signal.SIGKILL)
        until(lambda: gone(*runs(project)) and gone(pid))
        anet.up()
        assert watching.wait() == 1 and watching.stdout.read() == ""
    task = anet.json("task", "get", cut)
    assert (task["reason"], task["partial_output"], task["attempt"]) == (
        "interrupted",
        "started ",
        1,
    )
    until(lambda: release(project))
    assert waiting.communicate()[0] == "started second" and len(runs(project)) == 2


@pytest.mark.slow
def test_every_acknowledged_task_survives_sigkill_under_load(anet, home, project):
    pid = anet.up()
    anet(
        "node", "create", "a", "--runtime", "command", "--concurrency", 4, "--", "tee", "-a", "ran"
    )
    config, acknowledged = json.loads(home.config_file.read_text()), {}
    headers = {"Authorization": f"Bearer {config['token']}"}
    hub = httpx.Client(base_url=config["hub"], headers=headers, trust_env=False)

    def send_until_killed():
        for _ in range(400):
            text = f"{uuid.uuid4()}\n"
            try:
                acknowledged[hub.post("/v1/tasks", json={"to": "a", "text": text}).json()["id"]] = (
                    text
                )
            except httpx.TransportError:
                return

    senders = [threading.Thread(target=send_until_killed) for _ in range(4)]
    with hub:
        for sender in senders:
            sender.start()
        until(lambda: len(acknowledged) >= 60)
        os.kill(pid, signal.SIGKILL)
        for sender in senders:
            sender.join()
        until(lambda: gone(pid))
        anet.up()
        for task_id, text in acknowledged.items():
            hub.get(f"/v1/tasks/{task_id}/wait")
            task = hub.get(f"/v1/tasks/{task_id}").json()
            assert task["result"] == text or task["reason"] == "interrupted"
    ran = (project / "ran").read_text().split()
    assert len(ran) == len(set(ran))
