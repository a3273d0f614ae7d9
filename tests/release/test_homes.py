"""What a released anet stored opens whole with today's code, in place and from its backups."""

import contextlib
import dataclasses
import shutil
import sqlite3
import subprocess
from pathlib import Path

import psutil
import pytest

from anet_tui.daemon.launcher import stop_daemon
from tests.release.installation import (
    BINARY,
    PASSPHRASE,
    PASSWORD,
    SENT_ONCE,
    Installation,
    Machine,
    Telegram,
)
from tests.release.inventory import inventory, missing
from tests.support.agents import git, runs
from tests.support.model import ScriptedModel, Tool
from tests.support.postgres import programs

# The first test also waits for the homes to be built.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

_DATABASES = ["nodes/chat/journal.db", "channels/telegram/channel.db", "gateway/conversations.db"]
_SCHEMA = ["SELECT name, sql FROM sqlite_master", "PRAGMA user_version", "PRAGMA auto_vacuum"]


@dataclasses.dataclass
class Frozen:
    """An installation as the release left it, which can be put back for each way of opening it."""

    installation: Installation
    folder: Path
    database: str | None
    daemon_command: list
    agents_anet: str

    @property
    def kept(self):
        return self.folder.with_name("kept")


@contextlib.contextmanager
def stopped_afterwards(installation):
    try:
        yield installation
    finally:
        for machine in (installation.far, installation.main):
            stop_daemon(machine.home)


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def database(request):
    if request.param == "sqlite":
        yield None
    else:
        postgres = request.getfixturevalue("postgres")
        yield (url := postgres.new_database())
        postgres.drop(url)


@pytest.fixture(scope="module")
def frozen(release, database, tmp_path_factory):
    folder = tmp_path_factory.mktemp("homes").resolve() / "used"
    main, far = (Machine(folder / name, release.programs) for name in ("main", "far"))
    with ScriptedModel() as model, Telegram.open() as telegram:
        with stopped_afterwards(Installation(main, far, model, telegram)) as old:
            main.forked = False  # So that the daemon's command line is its own.
            main("up", "--port", 0, env={"ANET_DATABASE_URL": database} if database else {})
            main.forked = True
            daemon = psutil.Process(int(main.home.lock_file.read_text())).cmdline()
            old.add_finished_work()
            agents_anet = main("send", "shell", "command -v anet", "--wait").strip()
            old.inventory = inventory(old)
            old.add_open_work()
            if database:
                pg("pg_dump", "--format=custom", f"--file={folder / 'hub.dump'}", database)
            main("backup", folder / "main.zip")
            old.stop()
            far("backup", folder / "far.zip")
        if database:
            create_database(f"{database}_kept", copy_of=database)
        frozen = Frozen(old, folder, database, daemon, agents_anet)
        folder.rename(frozen.kept)
        yield frozen


def pg(program, *arguments):
    return subprocess.check_output([programs() / program, *arguments], text=True)


def create_database(url, copy_of="/template0"):
    """A copy is made page by page, so unlike a dump it is the very database that the hub left."""
    server, _, name = url.rpartition("/")
    template = copy_of.rpartition("/")[2]
    pg("createdb", f"--maintenance-db={server}/postgres", f"--template={template}", name)


@pytest.fixture(scope="module", params=["upgraded", "restored"])
def way(request):
    return request.param


@pytest.fixture(scope="module")
def today(frozen, way, request):
    """The same machines with today's `anet`, running. A restore goes into new, empty homes."""
    folder, restored = frozen.folder, way == "restored"
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["cp", "-a", frozen.kept, folder], check=True)
    if url := frozen.database:
        request.getfixturevalue("postgres").drop(url)
        if restored:
            create_database(url)
            dump = folder / "hub.dump"
            pg("pg_restore", "--no-owner", "--single-transaction", f"--dbname={url}", dump)
        else:
            create_database(url, copy_of=f"{url}_kept")
    home = "new-home" if restored else "home"
    machines = {name: Machine(folder / name, home=home) for name in ("main", "far")}
    with stopped_afterwards(dataclasses.replace(frozen.installation, **machines)) as today:
        for name, machine in machines.items():
            if restored:
                machine("restore", folder / f"{name}.zip")
            elif url and name == "main":  # The dump stands for a database that never moved.
                machine("hub", "restored", "--unused-since")
            machine("up")
        today.inventory = inventory(today)  # Before any test uses them.
        yield today


@pytest.fixture(scope="module")
def fresh_schemas(frozen, request, tmp_path_factory):
    anet = Machine(tmp_path_factory.mktemp("fresh").resolve())
    url = frozen.database and request.getfixturevalue("postgres").new_database()
    try:
        anet("up", "--port", 0, env={"ANET_DATABASE_URL": url} if url else {})
        anet.create("chat", "echo")
        anet("gateway", "start", "--port", 0)
        with Telegram.open() as telegram:
            telegram.add_channel(anet)
            anet("down")
    finally:
        stop_daemon(anet.home)
    return schemas(anet, url)


def sqlite_files(database):
    return _DATABASES if database else [*_DATABASES, "server/hub.db"]


def read(file, sql):
    with contextlib.closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as db:
        return sorted(db.execute(sql), key=str)


def schemas(anet, url):
    found = {
        name: [read(anet.home.path / name, question) for question in _SCHEMA]
        for name in sqlite_files(url)
    }
    if url:
        # Without comments, and the line with which pg_dump locks psql, which is random.
        lines = pg("pg_dump", "--schema-only", url).splitlines()
        found["postgres"] = [line for line in lines if line and not line.startswith(("--", "\\"))]
    return found


def test_it_was_the_release_that_built_the_homes(release, frozen):
    python = release.programs / "python"
    assert frozen.daemon_command[0] == str(python)
    assert frozen.agents_anet == str(release.programs / "anet")
    for package in (file.parent for file in release.source.glob("*/__init__.py")):
        where = f"import {package.name} as package; print(package.__path__[0])"
        assert subprocess.check_output([python, "-Ic", where], text=True).strip() == str(package)


def test_all_that_the_release_showed_is_still_shown(frozen, today):
    if lost := missing(frozen.installation.inventory, today.inventory):
        pytest.fail("\n".join(lost))


def test_the_databases_have_the_schemas_of_new_ones(frozen, today, fresh_schemas):
    assert schemas(today.main, frozen.database) == fresh_schemas


def test_a_file_is_copied_as_it_was_before_it_is_migrated(frozen, today, way):
    for name in sqlite_files(frozen.database):
        released, now = frozen.kept / "main" / "home" / name, today.main.home.path / name
        ((version,),) = read(released, "PRAGMA user_version")
        copy = now.with_name(f"{now.name}.v{version}")
        migrated = read(now, "PRAGMA user_version") != [(version,)]
        assert copy.exists() == (migrated and way == "upgraded")  # A backup is such a copy itself.
        if copy.exists():
            assert copy.stat().st_mode & 0o777 == 0o600
            assert read(copy, _SCHEMA[0]) == read(released, _SCHEMA[0])
            for (table,) in read(released, "SELECT name FROM sqlite_master WHERE type = 'table'"):
                rows = f"SELECT * FROM {table}"
                assert read(copy, rows) == read(released, rows)


def test_a_results_file_and_its_receipt_verify(today):
    main, task_id = today.main, today.tasks["files"]
    main("pull", task_id, "--out", "pulled")
    for name in ("copy.bin", "@sender/input.bin"):
        assert (main.cwd / "pulled" / name).read_bytes() == BINARY
    assert main.json("task", "get", task_id)["receipt_verified"] == "verified"


def test_a_message_id_stays_spent(today):
    assert today.main.send(*SENT_ONCE) == today.tasks["files"]


def test_search_finds_old_tasks_and_messages(today):
    def found(words):
        return [hit["id"] for hit in today.main.get(f"/v1/search?words={words}")["hits"]]

    assert found("walrus") == [today.tasks["files"]]
    assert today.tasks["parent"] in found("节点")
    assert len(found("narwhals")) == 1


def test_a_node_keeps_its_settings_and_can_delegate(today):
    script = "anet send shell 'echo $GREETING' --wait"
    assert today.main("send", "shell", script, "--wait") == "hej\n"


def test_the_queued_task_runs_once(today, way):
    main, task_id = today.main, today.tasks["queued"]
    if way == "restored":  # It may have run after the backup, so it waits to be asked again.
        assert main.task(task_id)["reason"] == "interrupted"
        main("task", "retry", task_id)
    assert main.task(task_id)["state"] == "queued"
    main("node", "start", "later")
    assert main.task_in(task_id, "completed")["result"] == "at last\n"
    assert (main.cwd / "later.log").read_text() == "ran\n"


def test_the_undelivered_result_arrives_with_its_file(today):
    far, task_id = today.far, today.tasks["undelivered"]
    assert far.task_in(task_id, "completed")["result"] == "started while the hub was away"
    far("pull", task_id, "--out", "pulled")
    assert (far.cwd / "pulled" / "report.txt").read_text() == "kept\n"
    assert len(runs(far.cwd)) == 1


def test_the_held_task_still_waits_and_can_be_approved(today):
    task_id = today.tasks["held"]
    assert today.main.task(task_id)["state"] == "held"
    today.main.operator("inbound", "approve", task_id)
    assert today.far.task_in(task_id, "completed")["result"] == "for ada\n"


@pytest.mark.parametrize(("node", "first"), [("chat", "quince"), ("claude", "Make a mark")])
def test_a_conversation_goes_on(today, node, first):
    today.main("send", node, "And then?", "--continue", today.tasks[node], "--wait")
    assert first in today.model.requests[-1].said[0][1]


def test_a_standing_rule_still_allows_its_command(today):
    (mark := today.main.cwd / "mark").unlink()
    today.model.on("Again", Tool("Bash", command="touch mark")).then("Done.")
    today.main("send", "claude", "Again", "--no-ask", "--wait")
    assert mark.exists()


def test_the_worktree_has_its_uncommitted_work(today, way):
    main, task_id = today.main, today.tasks["edit"]
    assert "+uncommitted" in main("task", "get", task_id, "--diff")
    if way == "upgraded":  # No backup holds a worktree.
        look = ["send", "coder", "cat tracked.txt new.txt", "--continue", task_id, "--wait"]
        assert main(*look) == "first\nsecond\nuncommitted\n"
    assert not git(main.cwd, "status", "--porcelain", "--untracked-files=no")


def test_held_credit_is_settled_once_and_the_books_agree(today, way):
    main, task_id = today.main, today.tasks["paid ahead"]
    task = main.task(task_id)
    if not (interrupted := way == "restored"):
        assert (task["pay_state"], task["node_paused"]) == ("held", True)
    main("resume", "seller")
    main.task_in(task_id, "failed" if interrupted else "completed")
    books = [main.get(f"/v1/ledger?node={node}") for node in ("buyer", "seller")]
    expected = [(7, 0), (3, 0)] if interrupted else [(4, 0), (6, 0)]
    assert [(book["balance"], book["held"]) for book in books] == expected
    main("--id", "buyer", "reconcile")


def test_a_chain_goes_on_from_its_old_head_under_the_old_passphrase(today):
    main = today.main
    main.operator("--id", "buyer", "identity", "rotate", input=f"{PASSPHRASE}\n")
    assert main("--id", "buyer", "audit", "--export", "chain").strip() != today.chain_head
    for folder in ("old-chain", "chain"):
        main("verify", "--chain", folder, "--head", today.chain_head)


def test_tokens_keep_their_rights_and_a_revoked_one_has_none(today):
    main, tokens = today.main, {name: made["token"] for name, made in today.tokens.items()}

    def using_token(name):
        return {"ANET_HUB": main.config["hub"], "ANET_TOKEN": tokens[name]}

    assert main.get("/v1/whoami", tokens["script"])["username"] == "admin"
    assert main.get("/v1/node/inbox", tokens["scout"])
    assert main("send", "shell", "echo from ci", "--wait", env=using_token("ci")) == "from ci\n"
    assert main.refusal("send", "chat", "hello", env=using_token("ci"))
    assert "unauthorized" in main.refusal("whoami", env=using_token("revoked"))


def test_the_second_account_signs_in_with_its_password(today):
    today.far("login", "--username", "ada", input=f"{PASSWORD}\n")
    assert today.far.get("/v1/whoami")["username"] == "ada"


def test_the_channel_knows_its_people_and_their_conversations(today):
    today.telegram.talk("bo", "What was it?", "You said")
    assert "medlar" in today.model.requests[-1].said[0][1]
    today.telegram.talk("owner", "/nodes", "shell")


def test_the_gateway_keeps_its_address_token_and_conversation(today):
    today.far("ask", today.gateway["url"], "Once more", "--session", today.gateway["session"])
    assert "damson" in today.model.requests[-1].said[0][1]
