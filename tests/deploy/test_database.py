"""`anet up` on PostgreSQL."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from anet_tui.daemon.certificates import own_tls
from anet_tui.daemon.daemon import Daemon
from anet_tui.daemon.database_choice import database_setting
from anet_tui.daemon.launcher import start_daemon
from anet_tui.settings import HomeConfig, ServerConfig
from hub.protocol.errors import AnetError, Reason
from node.home import Home
from tests.support import service_manager
from tests.support.hub import refused
from tests.support.postgres import PASSWORD, Postgres


def shown(url):
    return url.replace(f"anet:{PASSWORD}@", "")


@pytest.mark.slow
def test_the_database_is_remembered_and_its_password_stays_private(machine, variable, database_url):
    anet = machine("hub")
    anet.forked = False  # A fork would show the server's arguments and environment.
    said = anet.run("up", "--port", 0, env=variable).err
    assert shown(database_url) in said
    anet("node", "create", "env", "--runtime", "command", "--", "env")
    said += anet("send", "env", "x", "--wait")
    daemon = psutil.Process(anet.json("status")["pid"])
    said += str([(p.cmdline(), p.environ()) for p in (daemon, *daemon.children())])
    anet.forked = True

    anet("restart")
    assert len(anet.json("task", "ls")) == 1
    assert anet.json("status")["database"] == {"url": shown(database_url), "reachable": True}
    doctor = anet("doctor")
    assert f"answers at {shown(database_url)}" in doctor
    assert PASSWORD not in said + doctor + anet("status")
    files = [path for path in anet.home.path.rglob("*") if path.is_file()]
    (holder,) = [path for path in files if PASSWORD.encode() in path.read_bytes()]
    assert (holder, holder.stat().st_mode & 0o777) == (anet.home.server / "config.json", 0o600)
    assert not list(anet.home.server.glob("hub.db*"))


@pytest.mark.slow
def test_a_daemon_that_the_control_room_starts_heeds_the_variable(home, database_url, monkeypatch):
    monkeypatch.setenv("ANET_DATABASE_URL", database_url)
    start_daemon(home, persistent=False, port=0)
    assert ServerConfig.read(home).database == database_url


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="The command then uses launchd.")
def test_the_service_uses_the_database_without_its_password_in_the_unit(machine, variable):
    anet = machine("hub")
    (stand_ins := anet.home.path.with_name("bin")).mkdir()
    for name in ("systemctl", "loginctl"):
        command = shlex.join([sys.executable, "-P", service_manager.__file__, name])
        (stand_ins / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (stand_ins / name).chmod(0o755)
    anet.env["PATH"] = f"{stand_ins}:{anet.env['PATH']}"
    anet.home.server.mkdir(parents=True)
    (anet.home.server / "config.json").write_text('{"port": 0}')
    anet("service", "install", env=variable)
    anet("restart")
    assert PASSWORD not in Path(anet.json("service", "status")["file"]).read_text()
    assert anet.json("status")["database"]["reachable"]
    anet("down")


@pytest.mark.slow
def test_two_hubs_that_start_at_once_both_sign_in_as_the_admin(machine, variable):
    hubs = [machine("one"), machine("two")]
    for anet in hubs:
        anet.env |= variable
    for starting in [anet.start("up", "--port", 0) for anet in hubs]:
        _, said = starting.communicate(timeout=90)
        assert starting.returncode == 0, said
    assert hubs[0].config["network_id"] == hubs[1].config["network_id"]
    assert "admin" in hubs[1]("whoami")
    hubs[0]("node", "create", "echo", "--runtime", "echo")
    assert hubs[1]("send", "echo", "across", "--wait") == "across"


@pytest.mark.slow
def test_a_home_changes_its_hub_only_when_told_to_and_can_go_back(machine, variable, postgres):
    anet = machine("hub")
    anet.up()
    anet("node", "create", "echo", "--runtime", "echo")
    anet("send", "echo", "on SQLite", "--wait")
    (node,) = anet.json("node", "ls")
    assert "other settings" in anet.refusal("up", env=variable)
    assert "`anet hub migrate`" in anet.refusal("restart", env=variable)
    assert "anet is down" in anet.run("down").err
    assert "`anet hub migrate`" in anet.refusal("up", env=variable)
    assert postgres.sql(variable["ANET_DATABASE_URL"], r"SELECT to_regclass('hub')") == ""

    anet("up", "--switch", env=variable)
    assert anet("send", "echo", "on PostgreSQL", "--wait") == "on PostgreSQL"
    assert [each["aid"] for each in anet.json("node", "ls")] == [node["aid"]]
    anet("down")
    assert "--switch" in anet.refusal("up", "--database", "none")

    anet("up", "--database", "none", "--switch")
    assert anet("send", "echo", "back", "--wait") == "back"
    assert [task["title"] for task in anet.json("task", "ls")] == ["back", "on SQLite"]


async def start(home, **listening):
    async with Daemon.open(home, port=0, **listening):
        return HomeConfig.read(home).token


@pytest.mark.slow
async def test_a_database_that_lost_the_hub_is_not_filled_with_a_new_one(
    home, postgres, database_url
):
    token = await start(home, database=database_url)
    with refused(Reason.WRONG_STATE, "holds no hub"):
        await start(home, database=postgres.new_database())
    assert await start(home, database=f"{database_url}?sslmode=disable") == token

    file = home.server / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"database": None}))
    with refused(Reason.WRONG_STATE, "SQLite would start empty"):
        await start(home)


@pytest.mark.slow
async def test_a_database_that_cannot_serve_is_named_without_its_password(
    home, postgres, database_url, monkeypatch
):
    async def refusal(reason, saying, url):
        with refused(reason, saying) as caught:
            await start(home, database=url)
        assert PASSWORD[:-1] not in caught.value.message
        assert not (home.server / "hub.db").exists()

    wrong_password = database_url.replace(PASSWORD, PASSWORD[:-1])
    await refusal(Reason.STORAGE_FAILED, "check the user and the password", wrong_password)
    await refusal(Reason.STORAGE_FAILED, "`createdb`", postgres.url("absent"))
    await refusal(Reason.BAD_CONFIG, "must be one of", f"{database_url}?sslmode=perhaps")
    await refusal(Reason.BAD_CONFIG, "does not take", f"{database_url}?password=a&{PASSWORD}")
    await refusal(Reason.STORAGE_FAILED, "offers no TLS", f"{database_url}?sslmode=require")
    no_file = f"{database_url}?sslmode=verify-full&sslrootcert={home.path}/absent.pem"
    await refusal(Reason.STORAGE_FAILED, "is missing", no_file)
    standby = f"{database_url}?default_transaction_read_only=on"
    await refusal(Reason.STORAGE_FAILED, "name the primary", standby)
    assert ServerConfig.read(home).database is None
    await start(home, database=database_url)
    postgres.sql(database_url, "INSERT INTO anet_format VALUES (999)")
    await refusal(Reason.STORAGE_FAILED, "upgrade anet", database_url)
    monkeypatch.setitem(sys.modules, "asyncpg", None)
    await refusal(Reason.PROGRAM_MISSING, "`postgres` extra", database_url)


@pytest.mark.slow
async def test_a_servers_certificate_is_verified(home, postgres, tmp_path):
    def certified(name):
        (made := Home(tmp_path / name)).server.mkdir(parents=True)
        own_tls(made, ServerConfig(tls=True, port=0))
        return made.server

    its_own, another = certified("own"), certified("another")
    with Postgres.open(durable=False) as server:
        url = server.new_database()
        data = Path(server.sql(url, "SHOW data_directory"))
        for ours, theirs in {"tls-cert.pem": "server.crt", "tls-key.pem": "server.key"}.items():
            shutil.chown(shutil.copy(its_own / ours, data / theirs), data.stat().st_uid)
        server.sql(url, "ALTER SYSTEM SET ssl = on")
        server.stop()
        server.start()
        trusting = f"{url}?sslmode=verify-full&sslrootcert="
        with refused(Reason.STORAGE_FAILED, "not trusted"):
            await start(home, database=f"{trusting}{another}/tls-cert.pem")
        assert await start(home, database=f"{trusting}{its_own}/tls-cert.pem")


@pytest.mark.parametrize(
    ("option", "variable", "saying"),
    [
        ("postgresql://anet:secret@db.example/anet", None, "put that URL in ANET_DATABASE_URL"),
        ("postgresql://db.example/anet?password=secret", None, "ANET_DATABASE_URL"),
        (None, "mysql://anet:secret@db.example/anet", "should look like"),
        (None, "postgresql://anet:secret/1@db.example/anet", "percent-encode"),
        (None, "secret", "should look like"),
        (None, " ", "is empty"),
    ],
)
def test_a_wrong_url_is_refused_without_being_quoted(home, monkeypatch, option, variable, saying):
    if variable:
        monkeypatch.setenv("ANET_DATABASE_URL", variable)
    with pytest.raises(AnetError, match=saying) as caught:
        database_setting(home, option)
    assert "secret" not in caught.value.message


@pytest.mark.slow
def test_status_and_doctor_say_that_the_database_is_down(machine):
    anet = machine("hub")
    with Postgres.open(durable=False) as server:
        anet("up", "--port", 0, env={"ANET_DATABASE_URL": server.new_database()})
    assert "UNREACHABLE" in anet("status")
    findings = json.loads(anet.run("doctor", "--json").out)["findings"]
    problems = {each["check"]: each["message"] for each in findings if each["status"] != "ok"}
    assert problems.keys() == {"store", "hub"}
    assert all("once PostgreSQL is up" in message for message in problems.values())
    assert "cannot be reached" in anet.refusal("restart")
    assert not (anet.home.server / "hub.db").exists()
    assert PASSWORD not in anet.home.log_file.read_text() + str(findings)
