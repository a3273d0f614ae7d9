"""Two machines that a released anet has worked on, built through its commands alone."""

import contextlib
import json
import shlex
from dataclasses import dataclass, field

import httpx
from anyio.from_thread import start_blocking_portal

from node.home import Home
from tests.support.agents import GATED, git, release, runs
from tests.support.claude import CLAUDE, claude_env
from tests.support.command import BIN, Anet
from tests.support.model import ScriptedModel, Tool
from tests.support.telegram import BotApi
from tests.support.waiting import until

PASSWORD = "correct walrus battery 4711"
PASSPHRASE = "a passphrase for the buyer"
BINARY = bytes(range(256))
_COPY = 'cp "$ANET_FILES_IN/input.bin" "$ANET_FILES_OUT/copy.bin"; echo an early walrus'
SENT_ONCE = ["send", "shell", _COPY, "--attach", "input.bin", "--message-id", "once"]
PEOPLE = {"owner": 11, "bo": 22, "eve": 66}
_LEAVE_A_FILE = 'echo kept > "$ANET_FILES_OUT/report.txt"'


class Telegram:
    """The Bot API server, in a thread of its own so that it outlasts each test."""

    def __init__(self, portal, api):
        self._portal, self._api = portal, api
        self.url, self.token = api.url, api.token

    @classmethod
    @contextlib.contextmanager
    def open(cls):
        with (
            start_blocking_portal() as portal,
            portal.wrap_async_context_manager(BotApi.open(rates=False)) as api,
        ):
            yield cls(portal, api)

    def add_channel(self, anet, *options):
        add = ["channel", "add", "telegram", "chat", "--api-url", self.url, *options]
        return anet.json(*add, env={"TELEGRAM_BOT_TOKEN": self.token})

    def talk(self, person, text, answer):
        """Write to the bot, and wait for a new message that contains `answer`."""
        phone = self._api.user(PEOPLE[person], person)
        self._portal.call(self._api.chats[phone.chat_id].clear)
        self._portal.call(phone.say, text)
        self._portal.call(phone.sees, answer)


class Machine(Anet):
    """The `anet` command of one machine, with the folder in which its nodes work."""

    def __init__(self, folder, programs=BIN, home="home"):
        (project := folder / "project").mkdir(parents=True, exist_ok=True)
        super().__init__(Home(folder / home), project, programs)

    def operator(self, *arguments, then=(), **options):
        """An operator-only command, as a script gives it. `then` follows the options."""
        return self(*arguments, "--yes", *then, env=self.as_operator, **options)

    def create(self, alias, runtime, *options):
        self.operator("node", "create", alias, "--runtime", runtime, then=options)

    def send(self, *arguments, **options):
        """The id of a new task, whether it is queued, held or quoted."""
        done = self.run(*arguments, "--json", **options)
        assert done.returncode in (0, 3), done.err
        return json.loads(done.out)["id"]

    def get(self, path, token=None):
        headers = {"Authorization": f"Bearer {token or self.config['token']}"}
        answer = httpx.get(self.config["hub"] + path, headers=headers, trust_env=False, timeout=60)
        assert answer.status_code == 200, f"{path}: {answer.text}"
        return answer.json()

    def task(self, task_id):
        return self.get(f"/v1/tasks/{task_id}")

    def task_in(self, task_id, state):
        def reached():
            return (task := self.task(task_id))["state"] == state and task

        try:
            return until(reached, 60)
        except AssertionError:
            raise AssertionError(f"never {state}: {self.task(task_id)}") from None


@dataclass
class Installation:
    main: Machine
    """The hub's machine, signed in as the admin."""
    far: Machine
    """The machine of a second account, `ada`, which has joined that hub."""
    model: ScriptedModel
    telegram: Telegram
    tasks: dict = field(default_factory=dict)
    tokens: dict = field(default_factory=dict)
    gateway: dict = field(default_factory=dict)
    chain_head: str = ""
    inventory: dict = field(default_factory=dict)

    def add_finished_work(self):
        for step in (
            self._programs,
            self._conversations,
            self._worktree,
            self._payment,
            self._second_account,
            self._tokens,
            self._channel,
            self._gateway,
        ):
            step()
        main = self.main
        main("schedule", "add", "shell", "echo leap day", "--cron", "30 9 29 2 *", "--tz", "UTC")
        main("message", "shell", "A note about narwhals")
        self.chain_head = main("--id", "buyer", "audit", "--export", "old-chain").strip()

    def add_open_work(self):
        """Tasks that still have to run, or to be reported, when the daemons stop."""
        main, far, tasks = self.main, self.far, self.tasks
        main.create("later", "command", "--", "sh")
        main("node", "stop", "later")
        tasks["queued"] = main.send("send", "later", "echo ran >> later.log; echo at last")

        tasks["paid ahead"] = self._quoted(2)
        main("pause", "seller")
        main.operator("pay", tasks["paid ahead"])

        tasks["held"] = far.send("send", "shell", "echo for ada")
        far.create("slow", "command", "--", *GATED[:2], f"{GATED[2]}; {_LEAVE_A_FILE}")
        tasks["undelivered"] = far.send("send", "slow", "while the hub was away")
        until(lambda: runs(far.cwd))

    def stop(self):
        """The hub goes first, so that the far machine's last result stays in its journal."""
        self.main("down")
        until(lambda: release(self.far.cwd))
        self.far("down", "--drain")

    def _programs(self):
        main, tasks = self.main, self.tasks
        main.create("shell", "command", "--concurrency", 2, "--env", "GREETING=hej", "--", "sh")
        (main.cwd / "input.bin").write_bytes(BINARY)
        tasks["files"] = main.send(*SENT_ONCE, "--wait")
        tasks["parent"] = main.send("send", "shell", "anet send shell 'echo 节点' --wait", "--wait")
        tasks["failed"] = main.send("send", "shell", "echo half; exit 3")
        main.task_in(tasks["failed"], "failed")

    def _conversations(self):
        """The journal holds an `openai` node's words, and the id of Claude Code's own session."""
        main, tasks = self.main, self.tasks
        main.create("chat", "openai", "--url", self.model.openai_url, "--model", "scripted")
        tasks["chat"] = main.send("send", "chat", "My word is quince", "--wait")

        env = claude_env(self.model, main.cwd.with_name("claude"))
        settings = [word for item in env.items() for word in ("--env", "=".join(item))]
        main.create("claude", "claude-code-cli", *settings, "--", CLAUDE)
        self.model.on("Make a mark", Tool("Bash", command="touch mark")).then("Marked.")
        tasks["claude"] = main.send("send", "claude", "Make a mark")
        (asked,) = until(lambda: main.get("/v1/approvals"), 60)
        main.operator("approvals", "allow", asked["id"], "--always")
        main.task_in(tasks["claude"], "completed")

    def _worktree(self):
        main = self.main
        (main.cwd / "tracked.txt").write_text("first\n")
        git(main.cwd, "init", "-q")
        git(main.cwd, "add", "tracked.txt")
        git(main.cwd, "commit", "-qm", "Begin")
        main.create("coder", "command", "--worktree", "--", "sh")
        edit = "echo second >> tracked.txt; echo uncommitted > new.txt"
        self.tasks["edit"] = main.send("send", "coder", edit, "--wait")

    def _payment(self):
        main = self.main
        for name in ("buyer", "seller"):
            main("id", "new", name)
        main.operator("skill", "add", "seller", "mirror", "--price", 3, then=["--", "cat"])
        main.operator("node", "publish", "seller", "--tag", "mirrors")
        main.operator("credit", "grant", "buyer", 10, "--ref", "welcome")
        main.operator("--id", "buyer", "payments", "set", "explicit_max=3", "daily_max=100")
        self.tasks["paid"] = self._quoted(1)
        main.operator("pay", self.tasks["paid"])
        main.task_in(self.tasks["paid"], "completed")
        for change in ("protect", "rotate"):
            main.operator("--id", "buyer", "identity", change, input=f"{PASSPHRASE}\n")

    def _quoted(self, number):
        call = ["seller", "--skill", "mirror", "--args", json.dumps({"n": number})]
        return self.main.send("--id", "buyer", "send", *call, "--wait")

    def _second_account(self):
        line = shlex.split(self.main("invite", "--role", "member"))
        self.far(*line[1:], "--username", "ada", input=f"{PASSWORD}\n")
        self.far("up")

    def _tokens(self):
        for name, options in {
            "script": [],
            "ci": ["--send-to", "shell"],
            "scout": ["--worker"],
            "revoked": [],
        }.items():
            self.tokens[name] = self.main.json("token", "create", name, *options)
        self.main("token", "revoke", self.tokens["revoked"]["id"])

    def _channel(self):
        api = self.telegram
        added = api.add_channel(self.main, "--allow", PEOPLE["bo"])
        api.talk("owner", f"/start {added['pairing']['code']}", "Paired")
        api.talk("bo", "My word is medlar", "medlar")
        api.talk("eve", "Let me in", "66")

    def _gateway(self):
        main = self.main
        started = main.json("gateway", "start", "--port", 0)
        self.gateway["url"] = started["agents"]["chat"]
        token = main("auth", "-n", "cy", "-a", "chat").strip()
        self.far("ask", self.gateway["url"], "--login", input=f"{token}\n")
        answer = self.far.json("ask", self.gateway["url"], "My word is damson")
        self.gateway["session"] = answer["sessionId"]
