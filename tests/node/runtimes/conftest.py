import contextlib
import inspect
import logging

import pytest

from hub.protocol import limits
from hub.protocol.approvals import Verdict
from hub.protocol.errors import AnetError, Reason
from node.config.models import NodeConfig
from node.processes.supervisor import Supervisor
from node.runtimes.base import HubTools, Turn
from node.runtimes.catalog import runtime_info
from node.runtimes.support.environment import agent_environment
from node.worker.usage_meter import RunMeter
from tests.support.claude import CLI
from tests.support.model import ScriptedModel


class NoRemoteTasks:
    """Remembers none, so each turn of an `a2a` agent is a new task."""

    def following(self, task_id):
        return contextlib.nullcontext("")

    async def opened(self, *ids):
        pass

    ended = give_up = opened


class Memory:
    def __init__(self):
        self.id = None
        self.exchanges = []

    async def agent_id(self):
        return self.id

    async def save_agent_id(self, agent_id):
        self.id = agent_id

    async def history(self):
        return list(self.exchanges)

    async def append(self, exchange):
        self.exchanges.append(exchange)


class Screen:
    def __init__(self):
        self.text = ""
        self.steps = {}

    def write(self, text):
        if len((self.text + text).encode()) > limits.RESULT_BYTES:
            raise AnetError(Reason.RESULT_TOO_LARGE, "Too much.")
        self.text += text

    def step(self, step):
        self.steps[step.id] = type(step).model_validate_json(step.model_dump_json())


class Owner:
    """Answers every request for permission with `verdict`, which may be a future."""

    def __init__(self):
        self.asked = []
        self.verdict = Verdict(allowed=False, reason="Not today.")

    async def ask(self, use):
        self.asked.append(use)
        return await self.verdict if inspect.isawaitable(self.verdict) else self.verdict


async def at_once():
    pass


class Driver:
    """Runs turns of one conversation, as a node's worker does."""

    def __init__(self, config, processes, hub_tools):
        self.runtime = runtime_info(config.runtime).load(config)
        self.config = config
        self.workdir = config.workdir
        self.env = agent_environment(config)
        self.processes = processes
        self.conversation = Memory()
        self.owner = Owner()
        self.caps_reached = []
        self.meter = RunMeter(config, self.caps_reached.append)
        self.hub_tools = hub_tools
        self.output = Screen()

    async def run(self, text="go"):
        self.output = Screen()
        return await self.runtime.run(self.turn(text))

    def turn(self, text="go"):
        return Turn(
            text=text,
            workdir=self.workdir,
            env=self.env | {"ANET_TOKEN": self.hub_tools.token},
            conversation=self.conversation,
            output=self.output,
            log=logging.getLogger("agent"),
            processes=self.processes,
            permissions=self.owner,
            meter=self.meter,
            hub_tools=self.hub_tools,
            claimed=at_once,
            remote_tasks=NoRemoteTasks(),
        )

    async def failure(self, text="go", reason=Reason.BACKEND_FAILED):
        with pytest.raises(AnetError) as caught:
            await self.run(text)
        assert caught.value.reason == reason, caught.value.message
        assert len(caught.value.message) <= 4000
        return caught.value.message


@pytest.fixture
async def drive(tmp_path, hub):
    hub_tools = HubTools(f"{hub.url}/mcp", (await hub.node("agent")).token)
    workdir = tmp_path / "work"
    workdir.mkdir()
    async with Supervisor(tmp_path) as supervisor:
        yield lambda runtime, **settings: Driver(
            NodeConfig(runtime=runtime, workdir=workdir, **settings),
            supervisor.for_node("node"),
            hub_tools,
        )


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def claude(drive, model, tmp_path):
    def build(program=CLI, env=None, **settings):
        usual = program.settings(model, tmp_path / "agent-home")
        return drive(**usual | settings | {"env": usual["env"] | (env or {})})

    return build
