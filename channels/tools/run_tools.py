"""Add a channel's tools to a run, and ask for approval of calls that need it."""

import contextlib
import dataclasses
import os
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from starlette.types import ASGIApp

from channels.channel import Channel
from channels.platform import Json, Toolbox
from channels.service import Channels
from channels.tools.mcp_bridge import PREFIX, McpBridge
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.work import Assignment
from node.config.models import HUB_SERVER, NodeConfig
from node.runtimes.base import FILES_OUT, HubTools, Turn
from node.runtimes.support import approvals

Serve = Callable[[ASGIApp], contextlib.AbstractAsyncContextManager[str]]
"""Serves it on loopback, and gives its address."""
_ADDRESSES = {"chat_id", "channel_id", "user_id", "sender_id", "open_id", "receive_id", "to"}


def stays_in_its_chat(tool: str, arguments: Json, envelope: Mapping[str, str], turn: Turn) -> bool:
    """Return whether a call only replies in the task's chat, with only output files.

    The protocol does not define tool arguments, so this relies on their usual names.
    """
    here = {value for name, value in envelope.items() if name in _ADDRESSES}
    addressed = {str(value) for name, value in arguments.items() if name in _ADDRESSES}
    if not addressed <= here or not (tool == "reply" or tool.endswith("_reply")):
        return False
    outgoing = os.path.realpath(turn.env[FILES_OUT])
    return not any(
        _looks_like_a_file(name, text) and not Path(os.path.realpath(text)).is_relative_to(outgoing)
        for name, text in _texts("", arguments)
    )


def _looks_like_a_file(name: str, text: str) -> bool:
    named = any(word in name.lower() for word in ("file", "path", "image", "media", "attach"))
    # Path's own methods raise on a long text, or an unknown user.
    exists = os.path.isfile(os.path.expanduser(text))  # noqa: PTH111, PTH113
    return named or exists or text.startswith("file:")


def _texts(name: str, value: object) -> Iterator[tuple[str, str]]:
    """Yield each string in a JSON value, with its dotted path."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _texts(f"{name}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(name, inner)
    elif isinstance(value, str) and value:
        yield name, value.replace("\0", "")


class RunTools:
    def __init__(self, channels: Channels, serve: Serve) -> None:
        self._channels = channels
        self._serve = serve

    @contextlib.asynccontextmanager
    async def equip(self, work: Assignment, config: NodeConfig, turn: Turn) -> AsyncIterator[Turn]:
        envelope = (work.guest and work.guest.envelope) or {}
        chat = envelope.get("chat_id", "")
        channel = await self._origin(turn.task_id, chat)
        toolbox = await channel.context.platform.toolbox()
        if not toolbox.tools:
            yield dataclasses.replace(turn, text=_briefed(turn.text, toolbox))
            return

        async def call(tool: str, arguments: Json) -> Json:
            if not (config.skip_permissions or stays_in_its_chat(tool, arguments, envelope, turn)):
                use = partial(approvals.other_use, f"{channel.context.name}: {tool}", arguments)
                if why := await approvals.refusal(turn, use):
                    raise AnetError(Reason.PERMISSION_DENIED, why)
            current = await self._origin(turn.task_id, chat)  # It may have been added again.
            return await current.call_tool(chat, turn.task_id, tool, arguments)

        async with (
            McpBridge.open(turn.hub_tools, toolbox.tools, call) as bridge,
            self._serve(bridge) as address,
        ):
            tools = HubTools(f"{address}/mcp", turn.hub_tools.token)
            yield dataclasses.replace(turn, text=_briefed(turn.text, toolbox), hub_tools=tools)

    async def _origin(self, task_id: str, chat: str) -> Channel:
        """Find a task's channel in the channels' records, since a sender can forge envelopes."""
        for channel in self._channels.running:
            if channel.context.platform.lends_tools and await channel.turns.began(chat, task_id):
                return channel
        raise AnetError(
            Reason.BACKEND_FAILED,
            "Its sender can be answered only through a channel that does not run on this node's "
            "machine; check `anet channel ls`, or give it to a node beside that channel.",
        )


def _briefed(text: str, toolbox: Toolbox) -> str:
    notes = [text]
    if toolbox.tools:
        notes.append(
            "This came through a channel, whose sender does not see your final answer. To reach "
            f"them, use the channel's tools. The `{HUB_SERVER}` server has them, each with "
            f"`{PREFIX}` before its name."
        )
    if toolbox.instructions:
        notes.append(f"The channel's own instructions:\n{toolbox.instructions}")
    return "\n\n".join(notes)
