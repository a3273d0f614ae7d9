"""The demo's scenario. It uses the same client as every command."""

import asyncio
import contextlib
import itertools
import secrets
import sys
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from anet_tui.client.client import Client
from anet_tui.daemon.launcher import start_daemon
from anet_tui.settings import HomeConfig
from hub.protocol.accounts.models import NetworkChange, NewInvite, NewUser
from hub.protocol.errors import AnetError
from hub.protocol.messages import NewMessage
from hub.protocol.nodes.inbound import InboundChange
from hub.protocol.payments.ledger import Grant
from hub.protocol.payments.skills import SkillCall
from hub.protocol.tasks.models import NewTask, TaskSummary
from node.control.models import SkillChange
from node.home import Home
from node.payments.limits import PolicyChange
from node.skills.definition import Skill

NETWORK = "programs, not AI"

_PROGRAMS = Path(__file__).with_name("programs")
_REST_SECONDS = 5
_ROUTINE = (
    ("planner.py", "Get shop.py ready for release"),
    ("counter.py", "Measure the whole project"),
    ("planner.py", "Check labels.py before it is merged"),
    ("reviewer.py", "Review the whole project"),
)
_FILES = {
    "shop.py": '''"""Prices that customers recieve."""


def total_price(prices):
    return sum(prices)


def with_tax(price):
    """Add a seperate tenth."""
    return round(price * 1.1, 2)
''',
    "labels.py": '''"""Labels for parcels. 包裹标签。"""


def format_label(name, street):
    """Put the name above teh street."""
    return f"{name}\\n{street}"
''',
    "test_shop.py": """import unittest

import shop


class Prices(unittest.TestCase):
    def test_total_with_tax(self):
        self.assertEqual(shop.with_tax(shop.total_price([4, 6])), 11)
""",
    "pack.lock": "",
}


def write_project(folder: Path) -> None:
    folder.mkdir()
    for name, text in _FILES.items():
        (folder / name).write_text(text, "utf-8")


@dataclass(frozen=True)
class DemoFolders:
    folder: Path

    @property
    def yours(self) -> Home:
        return Home(self.folder / "you")

    @property
    def guests(self) -> Home:
        return Home(self.folder / "guest")

    @property
    def project(self) -> Path:
        return self.folder / "project"


@contextlib.asynccontextmanager
async def begin(places: DemoFolders) -> AsyncIterator[Client]:
    """Start two users' daemons and nodes, and send one example of each kind of work."""
    write_project(places.project)
    await asyncio.to_thread(start_daemon, places.yours, persistent=True, port=0)
    async with Client.open(places.yours) as you:
        me = await you.hub.whoami()
        await you.hub.accounts.change_network(me.network_id, NetworkChange(name=NETWORK))
        await _start_guest(you, me.network_id, places.guests)
        async with Client.open(places.guests) as guest:
            await _add_your_nodes(you, places)
            await _add_guests_nodes(guest, places, me.user_id)
            await _set_going(you, guest)
        yield you


async def keep_busy(you: Client) -> None:
    """Send tasks forever, one at a time so that none pile up behind a stopped node."""
    for node, text in itertools.cycle(_ROUTINE):
        with contextlib.suppress(AnetError):  # You may have deleted the node.
            task = await _send(you, node, text)
            while not task.settled:
                task = await you.hub.wait(task.id, 60)
        await asyncio.sleep(_REST_SECONDS)


async def _start_guest(you: Client, network_id: str, home: Home) -> None:
    code = await you.hub.accounts.create_invite(network_id, NewInvite())
    account = NewUser(username="guest", password=secrets.token_urlsafe(), invite_code=code)
    token = (await you.hub.accounts.register(account)).token
    home.create()
    HomeConfig(hub=you.hub.connection.url, token=token, network_id=network_id).write(home)
    await asyncio.to_thread(start_daemon, home, persistent=True)


async def _add_your_nodes(you: Client, places: DemoFolders) -> None:
    for name in ("planner", "reviewer", "counter", "packer"):
        await _add(you, places, name, "command", _command(name))
    await _add(you, places, "tester", "acp", [sys.executable, "-I", str(_PROGRAMS / "tester.py")])
    limits = PolicyChange(limits={"explicit_max": 5, "daily_max": 10})
    for node in await you.hub.nodes():
        await you.hub.grant(Grant(node=node.id, amount=10, reference="demo"))
        await you.daemon.market.change_spending(node.id, limits)


async def _add_guests_nodes(guest: Client, places: DemoFolders, welcome: str) -> None:
    await _add(guest, places, "speller", "command", _command("speller"))
    await guest.change_inbound("speller.py", InboundChange(peers={welcome: "trust"}))
    stamp = Skill(price=3, command=_command("stamp"), description="The SHA-256 of a text")
    await guest.daemon.market.change_skill("speller.py", SkillChange(id="stamp", skill=stamp))


async def _set_going(you: Client, guest: Client) -> None:
    await _send(you, "packer.py", "Pack the release")
    await _send(you, "tester.py", "Run the tests")
    await _send(guest, "counter.py", "Could you measure labels.py for me?")
    call = SkillCall(skill="stamp", args={"text": "release 1.0"})
    await _send(you, "speller.py", call.text, calls_skill=True)
    note = "My speller.py takes your tasks unasked. Its stamp costs 3 credits."
    await guest.hub.send_message(NewMessage(to="planner.py", text=note))


def _command(name: str) -> list[str]:
    return [sys.executable, "-I", "-X", "utf8", str(_PROGRAMS / "commands.py"), name]


async def _add(
    owner: Client, places: DemoFolders, name: str, runtime: str, command: list[str]
) -> None:
    await owner.create_node(
        alias=f"{name}.py", runtime=runtime, command=command, workdir=places.project
    )


async def _send(sender: Client, to: str, text: str, calls_skill: bool = False) -> TaskSummary:
    task = NewTask(to=to, text=text, calls_skill=calls_skill, message_id=str(uuid.uuid4()))
    return await sender.hub.send(task)
