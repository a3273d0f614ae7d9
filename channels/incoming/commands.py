"""The commands that can be typed in a chat."""

import re
from typing import NamedTuple

from channels.chats import Chats, open_chat, short_id
from channels.context import Context
from channels.incoming.tasks import ChatTasks
from channels.models import Person
from channels.platform import Said
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import Node
from hub.protocol.tasks.lifecycle import OPEN
from hub.protocol.tasks.models import TaskFilter

FOR_EVERYONE = {
    "new": "Start a new conversation",
    "cancel": "Stop the work asked for in this chat",
    "help": "List the commands",
}
FOR_THE_OWNER = {
    "nodes": "List the nodes",
    "use": "Talk to another node in this chat: /use NODE",
    "tasks": "List open and recent tasks; /cancel ID ends one",
    "pause": "Hold all your nodes, or one: /pause NODE",
    "resume": "Let them go on: /resume, or /resume NODE",
}
COMMANDS = FOR_EVERYONE | FOR_THE_OWNER
_COMMAND = re.compile(r"/(\w+)(?:\s+(.*))?", re.DOTALL)
_LISTED_TASKS = 10
_ADVICE = {Reason.NODE_NOT_FOUND: "/nodes lists them.", Reason.TASK_NOT_FOUND: "/tasks lists them."}


class ChatCommand(NamedTuple):
    name: str
    argument: str


def command_in(said: Said) -> ChatCommand | None:
    """Parse a known command, or return None. Other text starting with `/` goes to the agent."""
    found = _COMMAND.fullmatch(said.text.strip())
    if found and not said.uploads and (name := found[1].lower()) in (*COMMANDS, "start"):
        return ChatCommand(name, (found[2] or "").strip())
    return None


class Commands:
    def __init__(self, context: Context, chats: Chats, turns: ChatTasks) -> None:
        self._context = context
        self._chats = chats
        self._turns = turns

    async def run(self, command: ChatCommand, said: Said, person: Person) -> str:
        """Run a chat command and return the reply, which is empty if none is needed."""
        is_owner = person.standing == "owner"
        by_id = command.name == "cancel" and command.argument
        if not is_owner and (command.name in FOR_THE_OWNER or by_id):
            return "Only this bot's owner may do that."
        try:
            match command:
                case ("new", _):
                    return await self._new(said)
                case ("cancel", ""):
                    ended = await self._turns.cancel(said.address.key, person)
                    return "" if ended else "Nothing is being worked on for you here."
                case ("cancel", task_id):
                    task = await self._context.hub.cancel(task_id)
                    return f"Task {short_id(task.id)} is {task.state}."
                case ("nodes", _):
                    return await self._nodes(said)
                case ("use", ""):
                    return "Name a node, as in /use NODE; /nodes lists them."
                case ("use", name):
                    return await self._use(said, name)
                case ("tasks", _) if not said.private:
                    return "That list quotes everyone's tasks; send /tasks in our private chat."
                case ("tasks", _):
                    return await self._tasks()
                case ("pause", name):
                    return _naming("Paused", await self._context.hub.pause(name or None))
                case ("resume", name):
                    return _naming("Resumed", await self._context.hub.resume(name or None))
        except AnetError as error:
            return f"{error.message} {_ADVICE.get(error.reason, '')}".rstrip()
        listed = COMMANDS if is_owner else FOR_EVERYONE
        lines = [f"/{name}: {purpose}" for name, purpose in listed.items()]
        return "\n".join(
            ["Write, and an agent answers. Photos and documents go to it too.", *lines]
        )

    async def _new(self, said: Said) -> str:
        async with self._context.database.write() as tx:
            await open_chat(tx, said.address, said.title, said.private)
            await self._chats.start_afresh(tx, said.address.key)
        return "Your next message starts a new conversation."

    async def _use(self, said: Said, name: str) -> str:
        node = await self._context.hub.node(name)
        async with self._context.database.write() as tx:
            await open_chat(tx, said.address, said.title, said.private)
            await self._chats.change(tx, said.address.key, node=node.alias, node_id=node.id)
            await self._chats.start_afresh(tx, said.address.key)
        return f"This chat now talks to {node.alias}, in a new conversation."

    async def _nodes(self, said: Said) -> str:
        sql = "SELECT node_id FROM chats WHERE id = :id"
        chat = await self._context.database.one(sql, id=said.address.key)
        current = (chat and chat["node_id"]) or self._context.config.node_id
        lines = [
            f"{node.alias} ({node.runtime or 'outside'}): {node.status}"
            + f", {node.queued} queued" * bool(node.queued)
            + " ← this chat" * (node.id == current)
            for node in await self._context.hub.nodes()
        ]
        return "\n".join(lines) or "There are no nodes."

    async def _tasks(self) -> str:
        hub = self._context.hub
        still_open = await hub.tasks(TaskFilter(state=sorted(OPEN), limit=2 * _LISTED_TASKS))
        recent = await hub.tasks(TaskFilter(limit=_LISTED_TASKS))
        tasks = {task.id: task for task in (*still_open.tasks, *recent.tasks)}.values()
        lines = [f"{short_id(t.id)} {t.state}, {t.node}: {t.title}" for t in tasks]
        if still_open.next_cursor:
            lines.append("More are open; `anet task ls` lists them all.")
        return "\n".join(lines) or "There are no tasks yet."


def _naming(verb: str, nodes: list[Node]) -> str:
    return f"{verb} {', '.join(node.alias for node in nodes) or 'nothing'}."
