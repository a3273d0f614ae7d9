import json
import re

import pytest

from hub.protocol.tasks.work import RUN_TOKEN
from tests.support.agents import GATED, release
from tests.support.waiting import until


def test_a_colleague_reaches_an_agent_through_a_relay(machine):
    server, laptop, colleague = machine("server"), machine("laptop"), machine("colleague")
    with server.start("relay", "--domain", "127.0.0.1", "--port", 0) as relay:
        try:
            laptop.up()
            laptop("node", "create", "gated", "--runtime", "command", "--", *GATED)
            joined = ("--port", 0, "--relay", relay.stdout.readline().strip())
            url = laptop.json("gateway", "start", *joined)["agents"]["gated"]
            assert "anet auth" in colleague.refusal("ask", url, "hello")

            issued = laptop.json("auth", "-n", "ada", "-a", "gated")
            colleague("ask", url, "--login", input=issued["token"])
            with colleague.start("ask", url, "hello") as asking:
                assert asking.stdout.read(8) == "started "
                until(lambda: release(laptop.cwd))
                assert asking.stdout.read() == "hello"
            agent = {"ANET_TOKEN": f"{RUN_TOKEN}_{'0' * 32}"}
            assert "An agent's token" in colleague.refusal("ask", url, "hello", env=agent)
            direct = laptop.json("gateway", "status")["direct_address"]
            assert [agent["id"] for agent in colleague.json("ask", direct, "--list")] == ["gated"]
            assert [client["id"] for client in laptop.json("auths")] == [issued["id"]]
            laptop("revoke", issued["id"])
            assert "[unauthorized]" in colleague.refusal("ask", url, "hello")
        finally:
            relay.terminate()
    assert relay.returncode == 0


@pytest.mark.slow
def test_pairing_pins_the_key(machine):
    laptop, phone = machine("laptop"), machine("phone")
    laptop.up()
    laptop("node", "create", "cat", "--runtime", "command", "--", "cat")
    assert laptop.run("gateway", "status").returncode == 1
    port = laptop.json("gateway", "start", "--port", 0)["port"]
    url = f"agent://127.0.0.1:{port}"
    phone("ask", url, "--bind", laptop("pair"))
    first = phone.json("ask", url, input="from\nstdin")
    assert first["response"] == "from\nstdin"
    assert phone("ask", f"{url}/cat", "again", "--session", first["sessionId"]) == "again"

    assert "`anet ask URL --list`" in phone.refusal("ask", f"{url}/cta", "hello")

    laptop("down")
    (laptop.home.path / "gateway/access.json").unlink()  # Another gateway, at the same port.
    laptop.up()
    assert "[unverified]" in phone.refusal("ask", url, "hello")
    phone("ask", url, "--logout")
    assert "[permission_denied]" in phone.refusal("ask", url, "hello")
    assert "[tty_required]" in laptop.refusal("gateway", "start", "--access", "public")


def test_returned_files_replace_nothing_and_are_not_lost(anet, project):
    anet.up()
    script = 'cat > "$ANET_FILES_OUT/a.txt"'
    anet("node", "create", "maker", "--runtime", "command", "--", "sh", "-c", script)
    assert "is off" in anet.run("auth", "-n", "early").err
    url = anet.json("gateway", "start", "--port", 0)["agents"]["maker"]
    issued = anet.run("auth", "-n", "ada", "-a", "maker")
    assert f"anet ask '{url}' --login" in issued.err
    token = {"AGC_TOKEN": issued.out}
    for text in ("one", "two"):
        anet("ask", url, text, "--out", project / "out", env=token)
    saved = {file.name: file.read_text() for file in (project / "out").iterdir()}
    assert saved == {"a.txt": "one", "2-a.txt": "two"}
    assert "--out" in anet.refusal("ask", url, "x", "--out", project / "out/a.txt/b", env=token)
    assert len(anet.json("task", "ls")) == 2


@pytest.mark.slow
def test_a_relay_beside_the_hub_comes_back_with_it_and_find_gives_the_address(anet):
    anet.up()
    anet("node", "create", "echo", "--runtime", "echo")
    anet("node", "publish", "echo", "--yes", env=anet.as_operator)
    relay = anet("relay", "--detach", "--domain", "127.0.0.1", "--port", 0).strip()
    anet("gateway", "start", "--port", 0, "--relay", relay)
    token = {"AGC_TOKEN": anet("auth", "-n", "ada")}
    anet("down")
    anet.up()
    (url,) = re.findall(r"agent\S+://\S+", anet("find"))
    until(lambda: anet.json("gateway", "status")["relay_connected"])
    assert "hello" in anet("ask", url, "hello", env=token)
    anet("relay", "--stop")
    assert "[node_unreachable]" in anet.refusal("ask", url, "hello", env=token)


def test_a_relay_off_loopback_is_neither_open_nor_plain_unasked(anet):
    """Each try has a second fault, so nothing ever listens."""
    relay = ("relay", "--host", "0.0.0.0", "--domain", "example.test")
    with_tls = (*relay, "--tls-cert", "absent.pem")
    assert "--open" in anet.run(*with_tls).err
    assert "absent.pem" in anet.run(*with_tls, "--open").err
    assert "absent.pem" in anet.run(*with_tls, env={"AGC_RELAY_SECRET": "sesame"}).err
    unusable = ("relay", "--host", "0.0.0.0", "--domain", "no name", "--open")
    assert "--no-tls" in anet.run(*unusable).err
    assert "no relay's address" in anet.run(*unusable, "--no-tls").err


def test_an_import_shows_the_command_before_it_trusts_it(anet, project):
    text = 'id = "say"\nname = "Say"\nagent_type = "echo"\n[command]\nargs = %s\n'
    for folder, args in {"a": ["--yolo"], "b": ["second"]}.items():
        (project / folder).mkdir()
        (project / folder / "aginx.toml").write_text(text % json.dumps(args))
    anet.up()
    unconfirmed = anet.run("node", "import")
    for words in ('["echo", "--yolo"]', "--yolo skips permissions", "passed over", "tty_required"):
        assert words in unconfirmed.err
    assert anet.json("node", "ls") == []
    anet("node", "import", "--yes", env=anet.as_operator)
    assert anet("send", "say", "hi", "--wait") == "--yolo\n"
    assert "unchanged" in anet.run("node", "import", "a/aginx.toml").err
