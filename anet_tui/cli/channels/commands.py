"""`anet channel`."""

import asyncio
import contextlib
from enum import StrEnum
from typing import Annotated, cast

import typer

from anet_tui.cli.channels.add import add, print_pairing
from anet_tui.cli.support.common import Yes, with_client
from anet_tui.cli.support.output import (
    AsJson,
    Exit,
    note,
    print_answer,
    print_json,
    print_table,
    print_text,
)
from anet_tui.cli.support.prompts import confirm
from anet_tui.cli.tasks.send import Words, read_text
from anet_tui.client.client import Client
from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import age
from channels.control.client import ChannelClient
from channels.models import ChannelStatus, Notice, Written
from hub.protocol.errors import AnetError, Reason

app = typer.Typer(help="Talk to the agents from Telegram and other chat services.")
app.command()(add)

_DELIVERY_SECONDS = 15

Named = Annotated[str, typer.Argument(metavar="CHANNEL")]
MaybeNamed = Annotated[
    str | None, typer.Argument(metavar="[CHANNEL]", help="Needed if there are several.")
]
ChannelOption = Annotated[
    str | None, typer.Option("--channel", "-c", metavar="NAME", help="Needed if there are several.")
]
UserId = Annotated[str, typer.Argument(metavar="UID", help="As `anet channel show` lists it.")]
ChatId = Annotated[str, typer.Argument(metavar="CHAT", help="As `anet channel show` lists it.")]
# A group's id starts with a minus sign.
_NEGATIVE_IDS = {"ignore_unknown_options": True}


class NoticeKind(StrEnum):
    TASKS = "tasks"
    NODES = "nodes"
    HOSTS = "hosts"
    LIMITS = "limits"


@app.command()
@with_client
async def ls(client: Client, as_json: AsJson = False) -> None:
    """List the channels, and their health."""
    statuses = await ChannelClient(client.daemon).all()
    if as_json:
        return print_json(statuses)
    print_table(
        ["CHANNEL", "BOT", "NODE", "HEALTH", "UNREAD", "UNSENT", "ASKING", "OWNER"],
        (
            [s.name, s.bot, s.node, s.health, s.unread, s.unsent, len(s.asking), _owner(s)]
            for s in statuses
        ),
    )
    for status in statuses:
        if status.problem:
            note(f"{status.name}: {status.problem}")
    return None


@app.command()
@with_client
async def show(client: Client, channel: MaybeNamed = None, as_json: AsJson = False) -> None:
    """Show a channel's people, requests to be admitted, and chats."""
    channels = ChannelClient(client.daemon)
    status, chats = await channels.status(channel), await channels.chats(channel)
    if as_json:
        return print_json(status.model_dump(mode="json") | {"chats": chats})
    print_text(f"{status.name}: {status.bot} talks to {status.node}; {status.health}")
    if status.last_error and status.last_error_at:
        print_text(f"Last error, {age(status.last_error_at)} ago: {status.last_error}")
    print_text(f"Notices: {', '.join(status.notices) or 'none'}\n")
    print_table(
        ["UID", "NAME", "STANDING", "WROTE"],
        ([p.id, p.name, p.standing, p.first_words] for p in status.people),
    )
    print_text("")
    return print_table(
        ["CHAT", "TITLE", "ANSWERED BY", "UNREAD", "ACTIVE", "PROBLEM"],
        (
            [
                *(c.id, c.title, "you" if c.taken_over else c.node or status.node),
                *(c.unread, age(c.active_at), c.problem),
            ]
            for c in chats
        ),
    )


@app.command()
@with_client
async def rm(client: Client, channel: Named, yes: Yes = False) -> None:
    """Stop a channel, and delete its token, people and transcripts. Its tasks stay."""
    channels = ChannelClient(client.daemon)
    if channel not in [status.name for status in await channels.all()]:
        await channels.status(channel)
    confirm(f"Delete the channel {channel}, with its transcripts?", yes)
    await channels.remove(channel)
    note(f"The channel {channel} is gone.")


@app.command()
@with_client
async def send(
    client: Client,
    channel: Named,
    words: Words = None,
    chat: Annotated[str | None, typer.Option(help="By default, the owner's.")] = None,
) -> None:
    """Write into a chat as the bot."""
    channels = ChannelClient(client.daemon)
    await channels.status(channel)  # Before stdin is waited for.
    written = await channels.say(channel, chat, read_text(words))
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_DELIVERY_SECONDS):
            if await _delivered(channels, written):
                return
    status = await channels.status(channel)
    note(f"It is not out yet, and is kept until it is. {status.last_error or ''}".strip())
    raise typer.Exit(Exit.WAIT_RAN_OUT)


@app.command(context_settings=_NEGATIVE_IDS)
@with_client
async def log(
    client: Client,
    chat: ChatId,
    channel: ChannelOption = None,
    limit: Annotated[int, typer.Option("--limit", min=1, help="How many of the last lines.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Print a chat's transcript, and mark it read."""
    channels = ChannelClient(client.daemon)
    lines = await channels.transcript((await channels.status(channel)).name, chat, limit=limit)
    await channels.mark_read(channel, chat)
    if as_json:
        return print_json(lines)
    for line in lines:
        state = "" if line.delivery in ("received", "sent") else f" ({line.delivery})"
        print_text(f"{line.at.astimezone():%b %d %H:%M} {safe_line(line.author)}{state}")
        for text in (*line.text.splitlines(), *(f"[{name}]" for name in line.files)):
            print_text(f"    {text}")
    return None


@app.command()
@with_client
async def pair(client: Client, channel: MaybeNamed = None, as_json: AsJson = False) -> None:
    """Print a new pairing code. Whoever sends it to the bot takes the owner's place."""
    channels = ChannelClient(client.daemon)
    pairing = await channels.pair(channel)
    if as_json:
        return print_json(pairing)
    return print_pairing((await channels.status(channel)).bot, pairing)


@app.command()
@with_client
async def admit(client: Client, user: UserId, channel: ChannelOption = None) -> None:
    """Let someone give the channel's node work."""
    await ChannelClient(client.daemon).admit(channel, user)
    note(f"{user} is admitted.")


@app.command()
@with_client
async def refuse(client: Client, user: UserId, channel: ChannelOption = None) -> None:
    """Ignore someone from now on: a stranger, an admitted person, or the owner."""
    await ChannelClient(client.daemon).refuse(channel, user)
    note(f"{user} is refused.")


@app.command()
@with_client
async def notices(
    client: Client,
    on: Annotated[list[NoticeKind] | None, typer.Option(help="Repeatable.")] = None,
    off: Annotated[list[NoticeKind] | None, typer.Option(help="Repeatable.")] = None,
    channel: ChannelOption = None,
    as_json: AsJson = False,
) -> None:
    """Tell the owner of failed tasks, lost nodes, host alerts or usage limits."""
    channels = ChannelClient(client.daemon)
    before = (await channels.status(channel)).notices
    kinds = sorted({*before, *map(str, on or ())} - {*map(str, off or ())})
    await channels.choose_notices(channel, cast(list[Notice], kinds))
    print_answer(as_json, kinds, ", ".join(kinds) or "none")


@app.command("take-over", context_settings=_NEGATIVE_IDS)
@with_client
async def take_over(client: Client, chat: ChatId, channel: ChannelOption = None) -> None:
    """Keep the agent out of one chat, to answer there yourself."""
    await ChannelClient(client.daemon).take_over(channel, chat)
    note("No agent hears that chat or writes to it, until `anet channel hand-back`.")


@app.command("hand-back", context_settings=_NEGATIVE_IDS)
@with_client
async def hand_back(client: Client, chat: ChatId, channel: ChannelOption = None) -> None:
    """Let the agent answer in that chat again."""
    await ChannelClient(client.daemon).take_over(channel, chat, taken=False)
    note("The agent answers there again.")


async def _delivered(channels: ChannelClient, written: Written) -> bool:
    async with contextlib.aclosing(channels.changes()) as changes:
        async for _ in changes:
            (line,) = await channels.transcript(written.channel, written.chat, written.line + 1, 1)
            if line.delivery == "failed":
                raise AnetError(Reason.INVALID_INPUT, line.problem or "It was refused.")
            if line.delivery == "sent":
                return True
    return False


def _owner(status: ChannelStatus) -> str:
    return status.owner.name or status.owner.id if status.owner else "not paired"
