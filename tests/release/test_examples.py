"""The shell examples of the released docs, run against today's code.

Only placeholders are replaced: ids, example hosts (by loopback), and fixed ports (by free ones).
"""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess

import httpx
import pytest

from tests.release.installation import PASSPHRASE, PASSWORD, Telegram
from tests.release.manual import NOT_RUN, YES, Example, blocks
from tests.release.programs import install, install_programs
from tests.release.releases import ROOT
from tests.support.agents import git
from tests.support.claude import CLI
from tests.support.machines import join_words, shells
from tests.support.mcp_plugin import Pigeon
from tests.support.model import Gate, ScriptedModel
from tests.support.opencode import opencode_settings
from tests.support.postgres import PASSWORD as DATABASE_PASSWORD
from tests.support.postgres import programs
from tests.support.terminal import CTRL_C, ENTER
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(300)

RUN = []


def runs(page, *markers):
    """The test is given one `Example` for each block of `page` that these words pick."""
    RUN.extend(picked := [(page, marker) for marker in markers])
    return pytest.mark.parametrize("examples", [picked], ids=[page], indirect=True)


@pytest.fixture
def examples(release, request):
    found = [[b for b in blocks(release) if b.has(*picked)] for picked in request.param]
    if not any(found):
        pytest.skip("This release has no such example.")
    yield (examples := [Example(block.commands) for (block,) in found])
    assert not [command for example in examples for command in example.left], "never run"


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def machine(tmp_path, model):
    """Gives the shell of a new machine. Its hub takes a free port, unless it has no home yet."""
    with shells(tmp_path) as shell:

        def machine(name, home=True):
            install_programs(anet := shell(name), model)
            if home:
                anet.home.create()
                anet.home.server.mkdir(mode=0o700)
                (anet.home.server / "config.json").write_text('{"port": 0}')
            return anet

        yield machine


@pytest.fixture
def anet(machine):
    return machine("laptop")


def up(anet, *echoes, manual=()):
    """Start the daemon with these nodes, and return their AIDs."""
    anet("up")
    runtimes = dict.fromkeys(echoes, "echo") | dict.fromkeys(manual, "manual")
    made = [anet.json("node", "create", alias, "--runtime", r) for alias, r in runtimes.items()]
    return [node["aid"] for node in made]


def newest(anet):
    return anet.json("task", "ls")[0]


def repository(folder):
    """With a commit, and a change since."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q")
    (folder / "auth.py").write_text("allowed = True\n")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Let everyone in")
    (folder / "auth.py").write_text("allowed = False\n")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def require(program):
    if not shutil.which(program, path=os.defpath):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"The example needs {program}, which is not installed.")


def upgrade_step(words):
    """An example may need a change only if the changelog tells its readers to make it."""
    assert words in " ".join((ROOT / "CHANGELOG.md").read_text().split())


def test_every_block_is_run_or_has_a_reason_not_to_be(release):
    for block in blocks(release):
        assert sum(block.has(*picked) for picked in [*RUN, *NOT_RUN]) == 1, block


@pytest.mark.slow
@runs("README", "git diff")
def test_the_first_review(anet, examples):
    repository(anet.cwd)
    assert "+allowed = False" in examples[0].run(anet)


@pytest.mark.slow
@runs("commands", "wc -l")
def test_a_script(anet, examples):
    repository(anet.cwd)
    lines = len(git(anet.cwd, "diff").splitlines())
    printed = examples[0].run(anet)
    assert printed.split()[0] == str(lines)
    assert json.loads(printed[printed.index("{") :])["state"] == "completed"


@pytest.mark.slow
@runs("commands", "draft.md")
def test_questions_and_files(anet, examples):
    (example,), (_, aid) = examples, up(anet, manual=["me", "editor"])
    anet.env["AID"] = aid
    for name in ("draft.md", "final.md"):
        (anet.cwd / name).write_text(name)
    ask, answer, pull, ask_back, finish = (Example([command]) for command in example.take())
    with ask.start(anet) as sender:
        task = {"7f3a": until(lambda: anet.json("task", "ls"))[0]["id"][:8]}
        ask_back.run(anet, fill=task)
        assert sender.exit_code() == 3
    with answer.start(anet, fill=task) as sender:
        until(lambda: newest(anet)["state"] != "input-required")
        finish.run(anet, fill=task)
        assert sender.exit_code() == 0
    pull.run(anet, fill=task)
    assert [file.read_text() for file in anet.cwd.glob("anet-*/final.md")] == ["final.md"]


@pytest.mark.slow
@runs("accounts", "inbound reject")
def test_held_tasks(anet, machine, examples):
    up(anet, "echo")
    (ada := machine("ada"))(*member(anet), input=PASSWORD)
    first, second = (ada.run("send", "echo", text, "--json").out for text in ("one", "two"))
    first, second = json.loads(first)["id"], json.loads(second)["id"]
    assert first[:8] in examples[0].run(anet, 1)
    examples[0].run(anet, 1, {"TASK": first}, answers=[YES])
    examples[0].run(anet, 1, {"TASK": second})
    assert ada("task", "watch", first) == "one"
    assert ada.json("task", "get", second)["state"] == "rejected"


def member(anet):
    return [*join_words(anet, "--role", "member"), "--username", "ada"]


@pytest.mark.slow
@runs("strangers", "node publish", "anet find")
def test_work_between_strangers(anet, machine, examples):
    (owner, stranger), (aid,) = examples, up(anet, "translator")
    (ada := machine("ada"))(*member(anet), input=PASSWORD)
    ada("network", "use", "ada")
    up(ada, manual=["me"])
    owner.run(anet, 1, answers=[YES])
    assert aid in stranger.run(ada, 1)
    stranger.run(ada, 1, {"bafkrei...": aid}, exits=3)
    task = {"7f3a": newest(anet)["id"][:8]}
    owner.run(anet, fill=task, answers=[YES])
    assert ada("task", "watch", task["7f3a"]) == "Guten Morgen"
    stranger.run(ada, fill=task)


@pytest.mark.slow
@runs("identity", "identity protect", "--export proof")
def test_identities_and_proof(anet, examples):
    (first, proof), (aid,) = examples, up(anet, "reviewer")
    anet.env["AID"] = aid
    first.run(anet, 3, answers=[YES, ("assphrase", PASSPHRASE), ("Repeat", PASSPHRASE)])
    task = {"7f3a": newest(anet)["id"][:8]}
    assert aid in first.run(anet, fill=task)
    anet("id", "use", "me")
    proof.run(anet, fill=task)
    assert (anet.cwd / "proof" / "result.txt").read_text() == "Review this"


@pytest.mark.slow
@runs("payments", "credit grant", "skill rm", "payees add")
def test_skills_and_payments(anet, examples):
    buying, skills, limits = examples
    up(anet)
    buying.run(anet, 4, answers=[YES] * 3)
    buying.run(anet, 1, exits=3)
    task = {"7f3a": newest(anet)["id"][:8]}
    assert "buyer has 7" in buying.run(anet, fill=task, answers=[YES])

    anet.env["AID"] = anet.json("card", "seller")["aid"]
    limits.run(anet, answers=[YES] * 2)
    assert anet.json("--id", "buyer", "payments")["payees"] == [anet.env["AID"]]

    names = {"NODE": "seller", " ID": " other"}
    skills.run(anet, 1, names | {"[OPTIONS]": "", "PROGRAM ARG...": "cat -"}, answers=[YES])
    skills.run(anet, 1, names | {"[OPTIONS]": "--price 1"}, answers=[YES])
    assert "other" in skills.run(anet, fill={"[NODE]": "seller"} | names, answers=[YES])
    assert [skill["id"] for skill in anet.json("skill", "ls", "seller")] == ["mirror"]


@pytest.mark.slow
@runs("schedules", "schedule add")
def test_schedules(anet, examples):
    up(anet, "digest", "tester")
    examples[0].run(anet, 3)
    first, second = anet.json("schedule", "ls")
    examples[0].run(anet, fill={"3f2a": first["id"][:4]})
    assert [schedule["id"] for schedule in anet.json("schedule", "ls")] == [second["id"]]


@pytest.mark.slow
@runs("search", "anet search")
def test_search(anet, examples):
    up(anet, "reviewer")
    anet("send", "reviewer", "check_token misses the expiry", "--wait")
    anet("message", "reviewer", "查看节点状态")
    for found in ("expiry", "查看节点状态", "check_token"):
        assert found in examples[0].run(anet, 1)


@pytest.mark.slow
@runs("scripts", "token create", "git show")
def test_a_review_in_ci(anet, machine, examples):
    up(anet, "reviewer")
    repository((job := machine("job", home=False)).cwd)
    job.env |= {"ANET_HUB": anet.config["hub"], "ANET_TOKEN": examples[0].run(anet).strip()}
    examples[1].run(job)
    assert "Let everyone in" in (job.cwd / "review.md").read_text()


@pytest.mark.slow
@runs("scripts", "anet events")
def test_following_events(anet, examples):
    require("jq")
    up(anet)
    anet("node", "create", "broken", "--runtime", "command", "--", "false")
    with examples[0].start(anet) as terminal:
        # Nothing shows when it has begun to listen, so tasks fail until it prints one.
        until(lambda: anet("send", "broken", "x") and re.search(r"\w{8}-", terminal.text))
        printed = terminal.text.split()[0]
        terminal.type(CTRL_C)
        terminal.exit_code()
    assert anet.json("task", "get", printed)["state"] == "failed"


@pytest.mark.slow
@runs("operating", "anet backup")
def test_a_backup(anet, tmp_path, examples):
    up(anet)
    (disk := tmp_path / "backups").mkdir()
    printed = examples[0].run(anet, fill={"/mnt/backups": disk})
    assert [str(file) for file in disk.glob("anet-*.zip")] == [printed.strip()]


@pytest.mark.slow
@runs("runtimes", "wc -w", "--my-setup", "--provider")
def test_runtimes(anet, examples):
    counter, claude, vendor = examples
    repository(anet.cwd.parent / "src" / "app")
    up(anet)
    counter.run(anet)
    assert anet("send", "counter", "two words", "--wait").strip() == "2"
    claude.run(anet, 2)
    claude.pass_over_pip()
    claude.run(anet)
    assert anet("send", "tester", "Hello", "--wait") == "You said: Hello"
    anet.env["DEEPSEEK_API_KEY"] = "a-dummy-key"
    vendor.run(anet)  # It gets no task, which would go to the vendor.
    assert len(anet.json("node", "ls")) == 5


@pytest.mark.slow
@runs("codex-and-acp", "opencode")
def test_codex_and_acp(anet, model, examples):
    opencode = opencode_settings(model, anet.env["HOME"])
    install(anet, "opencode", opencode["command"], opencode["env"])
    up(anet)
    examples[0].run(anet)
    for node in ("reviewer", "other"):
        assert "Hello" in anet("send", node, "Hello", "--wait")


@pytest.mark.slow
@runs("any-cli", "node import")
def test_importing_aginx_files(anet, examples):
    for folder in (anet.cwd / "agents" / "claude", anet.cwd.parent / ".aginx/agents/copy"):
        folder.mkdir(parents=True)
        name = folder.name
        fields = f'id = "{name}"\nname = "{name}"\nagent_type = "process"\n'
        (folder / "aginx.toml").write_text(f'{fields}[command]\npath = "cat"\n')
    up(anet)
    examples[0].run(anet, answers=[YES] * 2)
    assert [node["alias"] for node in anet.json("node", "ls")] == ["claude", "copy"]


@pytest.mark.slow
@runs("teamwork", "--worktree", "approvals ls")
def test_teamwork(anet, model, examples):
    story, approvals = examples
    repository(anet.cwd)
    up(anet)
    model.on("Review it", "It is right.")
    (
        model.on("Fix the bug", CLI.shell("pytest -q"))
        .then(CLI.shell("rm auth.py"))
        .then(CLI.hub_tool("send_task", alias="reviewer", task="Review it"))
        .then(CLI.hub_tool("wait_task"))
        .then(lambda request: json.loads(request.tool_results[-1])["task"]["result"])
    )
    install(anet, "pytest", ["true"])

    def asked():
        return until(lambda: anet.json("approvals", "ls"), 90)[0]["id"]

    with story.start(anet) as terminal:
        assert "pytest -q" in approvals.run(anet, 3, {"3f9a": asked()}, answers=[YES])
        assert "pytest *" in approvals.run(anet, fill={"77c1": asked()})
        terminal.see("It is right.")
        assert terminal.exit_code() == 0


@pytest.mark.slow
@runs("steering", "--interrupt")
def test_text_during_a_run(anet, model, examples):
    up(anet)
    anet("node", "create", "coder", "--runtime", "openai", *scripted(model))
    model.on("Begin", first := Gate())
    model.on("update the docs", second := Gate())
    running = anet("send", "coder", "Begin").strip()
    until(first.reached.is_set)
    waiting = examples[0].run(anet, 1, {"7f3a": running[:8]}).strip()
    examples[0].run(anet, 1, {"91c2": waiting[:8]})
    until(second.reached.is_set)
    assert "the v2 API" in anet("task", "watch", examples[0].run(anet).strip())


def scripted(model):
    return ["--url", model.openai_url, "--model", "scripted"]


@pytest.mark.slow
@runs("steering", "anet attach")
def test_taking_over(anet, examples):
    up(anet)
    anet("node", "create", "coder", "--runtime", "claude-code-cli")
    task = anet.json("send", "coder", "The word is plum.", "--wait")["id"]
    for fill in ({}, {"7f3a": task[:8]}):
        with examples[0].start(anet, 1, fill) as terminal:
            terminal.see("You said: The word is plum.")
            terminal.paste("/exit")
            terminal.see("/exit")
            terminal.type(ENTER)
            assert terminal.exit_code() == 0


@pytest.mark.slow
@runs("steering", "--resume")
def test_adopting_a_conversation(anet, model, examples):
    (folder := anet.cwd.parent / "src" / "app").mkdir(parents=True)
    began = ["claude", "-p", "--session-id=0b6f3c52-8f1e-4c57-9d0a-2e7b1a64c9d3", "Say plum."]
    subprocess.run(began, env=anet.env, cwd=folder, input=b"", check=True)
    up(anet)
    anet("task", "watch", examples[0].run(anet).split()[-1])
    assert ("user", "Say plum.") in model.requests[-1].said


@pytest.mark.slow
@runs("mcp", "agents wire", "claude mcp add")
def test_tools_for_ones_own_agent(anet, examples):
    examples[0].run(anet)
    assert "nodes/me" in (anet.cwd.parent / ".claude.json").read_text()
    examples[1].run(anet, 1)
    examples[1].pass_over("claude --dangerously", "it is Claude Code's screen, and needs its login")
    listed = subprocess.check_output(["claude", "mcp", "list"], env=anet.env, cwd=anet.cwd)
    assert b"Connected" in listed


@pytest.mark.slow
@runs("wiring", "wire --all")
def test_wiring(anet, examples):
    up(anet, "coder")
    before = (settings := anet.cwd.parent / ".codex" / "config.toml").read_text()
    examples[0].run(anet, 3)
    assert "nodes/coder" in settings.read_text()
    examples[0].run(anet)
    assert settings.read_text() == before


@pytest.mark.slow
@runs("commhub", "--worker")
def test_a_workers_token(anet, examples):
    up(anet)
    assert examples[0].run(anet).startswith("ntok_")


@pytest.mark.slow
@runs("a2a", "--runtime a2a")
def test_an_a2a_agent_as_a_node(anet, examples):
    up(anet, "echo")
    anet.env["A2A_TOKEN"] = anet("token", "create", "a2a").strip()
    examples[0].run(anet, fill={"https://agent.example": f"{anet.config['hub']}/a2a/echo"})
    assert anet("send", "translator", "Bonjour", "--wait") == "Bonjour"


@pytest.mark.slow
@runs("channels", "channel add")
def test_a_telegram_channel(anet, examples):
    up(anet, "coder")
    with Telegram.open() as telegram:
        on_loopback = {"telegram coder": f"telegram coder --api-url {telegram.url}"}
        examples[0].run(anet, fill=on_loopback, answers=[("oken", telegram.token)])
        code = anet.json("channel", "show")["pairing"]["code"]
        telegram.talk("owner", code, "Paired")


@pytest.mark.slow
@runs("channel-plugins", "channel add")
def test_a_channel_plugin(anet, examples):
    up(anet, "coder")
    anet.cwd = Pigeon(anet.cwd / "plugin").folder
    anet.env["FEISHU_APP_SECRET"] = "a-dummy-secret"
    examples[0].run(anet)
    assert anet.json("channel", "show", "feishu")["health"] == "ok"


@pytest.mark.slow
@runs("gateway", "gateway start", "--login", "agent-url")
def test_the_gateway(anet, machine, examples):
    (start, ask, node), ada = examples, machine("ada")
    up(anet, "reviewer")
    printed = start.run(anet, fill={"gateway start": "gateway start --port 0"})
    url, token = re.search(r"agent://\S+/reviewer\S*", printed)[0], printed.split()[-1]
    repository(ada.cwd)
    address = {"URL": shlex.quote(url)}
    assert "+allowed = False" in ask.run(ada, fill=address, answers=[("oken", token)])
    up(ada)
    ada.env["AGC_TOKEN"] = token
    node.run(ada, fill=address)
    assert ada("send", "far-reviewer", "Hello", "--wait") == "Hello"


@pytest.mark.slow
@runs("relay", "anet relay", "--relay")
def test_the_relay(anet, machine, examples):
    server, port = machine("server"), free_port()
    server("up", "--tls")  # For a certificate that names localhost.
    for made, name in (("tls-cert.pem", "chain.pem"), ("tls-key.pem", "key.pem")):
        shutil.copy(server.home.server / made, server.cwd / name)
    anet.env["SSL_CERT_FILE"] = str(server.cwd / "chain.pem")
    upgrade_step("A relay off loopback needs `AGC_RELAY_SECRET`")
    anet.env["AGC_RELAY_SECRET"] = server.env["AGC_RELAY_SECRET"] = "a secret for this test"
    with examples[0].start(server, fill={"example.com": f"localhost --port {port}"}) as relay:
        relay.see(f"localhost:{port}")
        examples[1].run(anet, fill={"relay.example.com": f"localhost:{port} --port 0"})
        until(lambda: anet.json("gateway", "status")["relay_connected"])
        relay.type(CTRL_C)
        relay.exit_code()


def on_loopback(anet, invite):
    """The address and the fingerprint in a line that `anet invite` printed, as placeholders."""
    return {
        "https://hub.example:9200": f"https://127.0.0.1:{httpx.URL(anet.config['hub']).port}",
        "sha256:…": re.search(r"sha256:\S+", invite)[0],
    }


@pytest.mark.slow
@runs("machines", "anet join")
def test_joining(anet, machine, examples):
    require("make")
    invite, other = examples[0].run(anet, 2), machine("other", home=False)
    (other.cwd / "Makefile").write_text("test:\n\t@echo passed\n")
    code = {"mch_…": re.search(r"mch_\S+", invite)[0]}
    examples[0].run(other, fill=on_loopback(anet, invite) | code)
    assert anet("send", "builder", "Build", "--wait") == "passed\n"


@pytest.mark.slow
@runs("machines", "--trusted-proxy")
def test_behind_a_proxy(anet, examples):
    examples[0].run(anet)
    assert join_words(anet)[1] == "https://hub.example"


@pytest.mark.slow
@runs("remote", "tui --hub")
def test_a_hub_elsewhere(anet, machine, examples):
    anet("up", "--tls")
    up(anet, "echo")
    viewer = machine("viewer", home=False)
    with examples[0].start(viewer, fill=on_loopback(anet, anet("invite"))) as room:
        room.see("Sign in")
        room.type("\t", anet("token", "create", "viewer").strip(), ENTER)
        room.see("1/1 online")
        room.type("q")
        assert room.exit_code() == 0


@pytest.mark.slow
@runs("remote", "hub dashboard")
def test_the_dashboard(anet, examples):
    examples[0].pass_over_pip()
    examples[0].run(anet, 1)
    port = free_port()
    with examples[0].start(anet, fill={"dashboard ": f"dashboard --port {port}"}) as terminal:
        terminal.see(url := f"http://127.0.0.1:{port}")
        assert httpx.get(url, trust_env=False, timeout=30).status_code == 200
        terminal.type(CTRL_C)
        terminal.exit_code()


@pytest.mark.slow
@runs("demo", "anet demo\n", "--picture")
def test_the_demo(anet, examples):
    with examples[0].start(anet) as room:
        until(lambda: "planner.py" in room.text, 120)
        room.type("q")
        assert room.exit_code() == 0
    (anet.cwd / "docs").mkdir()
    examples[1].run(anet, fill={"600": 1})
    assert "planner.py" in (anet.cwd / "docs" / "demo.svg").read_text()


@pytest.mark.slow
@runs("service", "service install")
def test_the_service(anet, examples):
    up(anet)
    examples[0].run(anet, 1)
    anet("restart", "--drain")  # As the page says, this hands the daemon over.
    examples[0].run(anet)
    assert anet.run("service", "status").returncode == 1


@pytest.mark.slow
@runs("service", "-cf hub.tar", "-xf hub.tar")
def test_moving_a_hub(anet, machine, examples):
    up(anet, "echo")
    task, server = anet.json("send", "echo", "history", "--wait"), machine("server", home=False)
    examples[0].run(anet)
    shutil.move(anet.cwd / "hub.tar", server.cwd)
    assert "anet join https://hub.example:9200 " in examples[1].run(server)
    assert server("task", "get", task["id"], "--result") == "history"


@pytest.mark.slow
@runs("deploy", "export ANET_DATABASE_URL", "invite --url")
def test_a_hub_on_postgres(anet, database_url, examples):
    start, invite = examples
    start.pass_over_pip()
    example_url = "postgresql://anet:PASSWORD@db.example/anet?sslmode=require"
    start.run(anet, fill={example_url: database_url})
    assert anet.json("status")["database"]["reachable"]
    assert "https://a.example:9200,https://b.example:9200" in invite.run(anet)


@pytest.mark.slow
@runs("deploy", "hub migrate", "pg_dump", "pg_restore")
def test_moving_to_postgres_and_restoring_it(anet, postgres, database_url, examples):
    migrate, dump, restore = examples
    up(anet, "echo")
    task, name = anet.json("send", "echo", "history", "--wait"), database_url.rpartition("/")[2]
    anet.env |= {"ANET_DATABASE_URL": database_url, "PGPORT": str(postgres.port)}
    anet.env |= {"PGPASSWORD": DATABASE_PASSWORD, "PATH": f"{programs()}:{anet.env['PATH']}"}
    migrate.run(anet)
    dump.run(anet, fill={"db.example": "127.0.0.1", " anet)": f" {name})"})
    anet("down")
    postgres.drop(database_url)
    postgres.sql(postgres.url("postgres"), f"CREATE DATABASE {name}")
    restore.run(anet, fill={"db.example": "127.0.0.1", "--dbname anet": f"--dbname {name}"})
    anet("up")
    assert anet("task", "get", task["id"], "--result") == "history"
