"""A daemon with a Telegram channel, and an agent whose every turn the test can script."""

import asyncio
import re
from dataclasses import dataclass, field

from channels.control.client import ChannelClient
from channels.models import NewChannel
from hub.protocol.approvals import ToolUse
from hub.protocol.errors import AnetError, Reason
from node.runtimes.base import NeedsInput


async def add_telegram(client, api, node="agent", **more):
    settings = {"token": api.token, "api_url": api.url}
    new = NewChannel(kind="telegram", node=node, settings=settings, **more)
    return await ChannelClient(client.daemon).add(new)


async def paired_phone(client, api, node="agent", **more):
    status = await add_telegram(client, api, node, **more)
    phone = api.user(11, "ada")
    phone.say(f"/start {status.pairing.code}")
    await phone.sees("Paired")
    return phone


@dataclass
class Agent:
    """Stands in for the `echo` runtime. The first word of a message says what it does."""

    prompts: list = field(default_factory=list)
    steps: asyncio.Queue = field(default_factory=asyncio.Queue)
    """What a `slow` turn writes next. None ends it."""

    async def run(self, turn):
        self.prompts.append(turn.text)
        inside = re.fullmatch(r"<channel [^\n]*>\n(.*)\n</channel>", turn.text, re.DOTALL)
        text = inside[1] if inside else turn.text
        verb, _, rest = text.partition(" ")
        match verb:
            case "slow":
                written = ""
                while (piece := await self.steps.get()) is not None:
                    turn.output.write(piece)
                    written += piece
                return written
            case "run":
                use = ToolUse(tool="Bash", kind="command", subjects=[rest])
                return f"ran {rest}" if (await turn.permissions.ask(use)).allowed else "not allowed"
            case "ask":
                raise NeedsInput(rest)
            case "fail":
                turn.output.write("half of it")
                raise AnetError(Reason.BACKEND_FAILED, "The model is down.")
            case "limit" if len(self.prompts) == 1:
                raise AnetError(Reason.USAGE_LIMIT, "The plan is used up.")
            case "repeat":
                return "".join(f"line {number} 🙂\n" for number in range(int(rest)))
        return f"re: {text}"
