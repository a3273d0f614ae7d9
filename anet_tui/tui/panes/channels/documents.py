"""The rows and detail views for a channel, an unknown sender and a chat."""

from collections.abc import Sequence

from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import counted, short_id
from anet_tui.tui.input.actions import keyed
from anet_tui.tui.panes.channels.board import BoardItem
from anet_tui.tui.widgets.blocks import GAP, Block, Exact, Heading, Plain, Prose, Styled, fact, note
from anet_tui.tui.widgets.labels import age_label, local_time
from anet_tui.tui.widgets.spans import Span, dotted, muted
from anet_tui.tui.widgets.table import Column
from channels.models import ChannelStatus, Line, Person

_HEALTH = {
    "ok": Span("● ok", "$success"),
    "connecting": Span("○ starting", "$muted"),
    "failing": Span("✗ failing", "$error"),
}
_DELIVERY = {
    "writing": Span("writing…", "$accent"),
    "waiting": Span("○ not out yet", "$warning"),
    "failed": Span("✗ not sent", "$error"),
    "withheld": Span("withheld", "$warning"),
}
# Anyone can choose their name, but not the mark before it.
_ROLES = {
    "person": ("›", "bold"),
    "agent": ("●", "bold $accent"),
    "operator": ("◆", "bold $warning"),
}


def name_of(person: Person) -> str:
    return safe_line(person.name or person.id)


def _name(item: BoardItem) -> Span:
    if item.chat:
        return Span(f"└ {item.chat.title}", "bold" if item.chat.unread else "")
    return (
        Span(f"└ {name_of(item.applicant)}") if item.applicant else Span(item.channel.name, "bold")
    )


def _state(item: BoardItem) -> Span:
    if item.applicant:
        return Span("? asks", "bold $warning")
    if (chat := item.chat) is None:
        return _HEALTH[item.channel.health]
    words = ["✗"] * bool(chat.problem) + ["◆ you"] * chat.taken_over
    if chat.unread:
        words.append(f"{chat.unread:,}" if words else f"{chat.unread:,} new")
    return Span(" ".join(words), "$error" if chat.problem else "$warning")


COLUMNS: list[Column[BoardItem]] = [Column("", _name), Column("", _state, 10, fitted=True)]


def title_of(item: BoardItem) -> tuple[Span, ...]:
    channel = item.channel
    if chat := item.chat:
        answering = muted(safe_line(f"{chat.node or channel.node} answers"))
        taken = Span("you answer", "bold $warning")
        return dotted(Span(safe_line(chat.title)), taken if chat.taken_over else answering)
    return (Span(name_of(item.applicant) if item.applicant else safe_line(channel.name)),)


def channel_document(channel: ChannelStatus, shows_code: bool) -> list[Block]:
    unsent = Span(f"{channel.unsent:,} unsent", "$warning") if channel.unsent else None
    blocks: list[Block] = [
        fact("Health", *dotted(_HEALTH[channel.health], unsent)),
        fact("Bot", *dotted(Span(safe_line(channel.bot)), muted(safe_line(channel.kind)))),
        fact("Node", Span(safe_line(channel.node))),
    ]
    if channel.can_write:
        blocks.append(fact("Notices", Span(", ".join(channel.notices) or "none")))
    if channel.problem:
        blocks += [GAP, note(channel.problem, "$error")]
    if channel.last_error and channel.last_error_at and channel.last_error != channel.problem:
        ago = age_label(channel.last_error_at).text
        blocks += [GAP, Heading(f"Last error, {ago} ago"), note(channel.last_error)]
    if channel.pairing or not channel.owner:
        blocks += [GAP, Heading("Pairing"), *_pairing(channel, shows_code)]
    if people := [person for person in channel.people if person.standing != "asking"]:
        people.sort(key=lambda person: (person.standing != "owner", person.standing))
        blocks += [GAP, Heading("People")]
        blocks += [
            fact(p.standing, Span(safe_line(p.name or "(unnamed)")), muted(f"  {safe_line(p.id)}"))
            for p in people
        ]
    return blocks


def _pairing(channel: ChannelStatus, shows_code: bool) -> list[Block]:
    if (pairing := channel.pairing) is None:
        hint = keyed("It has no owner. Press {channels.pair:p} for a code to send to the bot.")
        return [note(hint)]
    if not shows_code:
        return [note("A code is on offer. A read-only control room does not show it.")]
    until = local_time(pairing.expires_at)
    return [
        note(f"To become its owner, send this to {safe_line(channel.bot)} before {until}:", ""),
        note(pairing.code, "bold $accent"),
        *([note(f"Or open {pairing.link}")] if pairing.link else []),
    ]


def applicant_document(channel: ChannelStatus, person: Person) -> list[Block]:
    node = safe_line(channel.node)
    return [
        fact("Id", Span(safe_line(person.id))),
        fact("Asked", Span(f"{age_label(person.since).text} ago")),
        GAP,
        Exact(person.first_words or "", "prose"),
        GAP,
        note(
            f"This has reached no agent. Anyone can take any name, so check the id. Once "
            f"admitted, they can have {node} do all that it may do unasked."
        ),
    ]


def transcript(lines: Sequence[Line], has_earlier: bool, problem: str | None) -> list[Block]:
    hint = keyed("{channels.earlier_lines:ctrl+g} shows earlier lines")
    blocks: list[Block] = [note(hint), GAP] if has_earlier else []
    for line in lines:
        mark, tone = _ROLES.get(line.role, ("·", "$muted"))
        heading = dotted(
            Span(safe_line(line.author), tone),
            muted(local_time(line.at)),
            muted(f"task {short_id(line.task_id)}")
            if line.task_id and line.role == "agent"
            else None,
            _DELIVERY.get(line.delivery),
        )
        blocks.append(Styled(heading, Span(f"{mark} ", tone)))
        if line.role == "person":
            blocks.append(Exact(line.text, "prose"))  # Its margin shows where their words end.
        elif line.text:
            blocks.append(Prose(line.text) if line.markdown else Plain(line.text))
        if line.files:
            names = safe_line(", ".join(line.files))
            blocks.append(note(f"{counted(len(line.files), 'file')}: {names}"))
        blocks += [note(line.problem, "$error"), GAP] if line.problem else [GAP]
    if problem:
        return [*blocks, note(problem, "$error")]
    return blocks[:-1] or [note("Nothing has been said here yet.")]
