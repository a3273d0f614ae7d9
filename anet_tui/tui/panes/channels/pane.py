"""The Channels pane: chats, access requests, the transcript, and a box to write as the bot."""

from collections.abc import Callable
from functools import partial

from textual.containers import Vertical
from textual.screen import Screen
from textual.widget import Widget

from anet_tui.formatting.safe_text import safe_line
from anet_tui.tui.dialogs.choose import Choice, Confirm
from anet_tui.tui.input.access import Need
from anet_tui.tui.input.actions import action, keyed, view_action
from anet_tui.tui.panes.base.list_pane import LOADING, ListPane
from anet_tui.tui.panes.channels import dialogs, documents
from anet_tui.tui.panes.channels.board import Board, BoardItem
from anet_tui.tui.state.jobs import Coalesced, attempt
from anet_tui.tui.state.saved import Draft
from anet_tui.tui.widgets.blocks import GAP, Block, note
from anet_tui.tui.widgets.composer import Composer
from anet_tui.tui.widgets.fields import Problem
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.table import Table
from channels.control.client import ChannelClient
from channels.models import ChannelStatus
from hub.protocol.errors import AnetError

_CHANGE = Need.WRITE | Need.DAEMON
_change_action = partial(action, needs=_CHANGE)
_INVITATION = (
    "A channel lets you run the agents from Telegram or another chat service. "
    "Press {channels.add:n} to add one."
)
_ELSEWHERE = "Channels belong to a machine's daemon. Open `anet` on the machine that runs them."


def _on_channel(pane: "ChannelsPane") -> bool:
    return bool((item := pane.table.selected) and not (item.chat or item.applicant))


def _on_chat(pane: "ChannelsPane") -> bool:
    return bool(pane.table.selected and pane.table.selected.chat)


def _on_applicant(pane: "ChannelsPane") -> bool:
    return bool(pane.table.selected and pane.table.selected.applicant)


def _cannot_write(pane: "ChannelsPane") -> str | None:
    return None if pane.row.channel.can_write else "Only its agent can write in this channel."


def _without_nodes(pane: "ChannelsPane") -> str | None:
    return None if pane.network.nodes else "A channel needs a node to answer; add one in Nodes."


class ChannelsPane(ListPane[BoardItem]):
    TITLE = "Channels"

    def __init__(self, room: Room) -> None:
        super().__init__(room, Table(documents.COLUMNS, lambda item: item.key))
        self.composer = Composer(self._send, Draft(), "Write as the bot")
        self._board: Board | None = None
        if self.network.access.daemon:
            client = ChannelClient(self.network.client.daemon)
            self._board = Board(self, client, lambda: self.in_front, self._redraw)
        self._problem = Problem()
        self._shown: str | None = None
        self._newest: str | None = None
        """A channel that was just added, until its row has come."""
        self._sending = False
        self._mark_read = Coalesced(self, self._read)

    @property
    def board(self) -> Board:
        assert self._board, "without a daemon there are no rows, and no action runs"
        return self._board

    def compose_detail(self) -> Widget:
        return Vertical(self.reader, self._problem, self.composer, id="talk")

    def on_mount(self) -> None:
        self._redraw()
        if self._board:
            self.run_worker(self._board.follow)  # type: ignore[arg-type]

    def enter(self, subject: object = None) -> None:
        super().enter(subject)
        if self._board:
            self._board.refresh()

    def search_changed(self) -> None:
        self._redraw()

    def _redraw(self) -> None:
        items = (self._board and self._board.items) or []
        if words := self.search.casefold().split():
            texts = {i.key: f"{i.key} {documents.title_of(i)[0].text}".casefold() for i in items}
            items = [item for item in items if all(word in texts[item.key] for word in words)]
        if any(item.key == self._newest for item in items):
            self.table.wanted, self._newest = self._newest, None
        loaded = self._board and self._board.items is not None
        self.show_rows(items, "No match" if self.search else "No channels" if loaded else "")

    def selection_changed(self) -> None:
        item = self.table.selected
        if (key := item.key if item else None) != self._shown:
            self._shown = key
            self.board.open(item)
            self.composer.switch_to(self.room.drafts[f"channel {key}"] if key else Draft())
            self._problem.show(None)
            self.reader.begin(follow=_on_chat(self))
            if self.screen.focused is self.composer:  # What was being typed is for another chat.
                self.take_focus(self.table)
        may_change = not self.network.access.refusal(_CHANGE)
        self.composer.display = may_change and _on_chat(self) and not _cannot_write(self)
        self.reader.entitle(*documents.title_of(item) if item else ())
        self.reader.update()
        if may_change and item and item.chat and item.chat.unread and self.board.lines is not None:
            self._mark_read.request()

    def document(self) -> list[Block]:
        if self._board is None:
            return [note(_ELSEWHERE)]
        if problem := self._board.problem:
            return [note(problem.message, "$error"), GAP, *self._about_selection()]
        return self._about_selection() or [note(LOADING)]

    def _about_selection(self) -> list[Block]:
        board = self.board
        if (item := self.table.selected) is None:
            if board.items is None:
                return []
            return [note(self.no_match() if self.search else keyed(_INVITATION))]
        if item.applicant:
            return documents.applicant_document(item.channel, item.applicant)
        if item.chat is None:
            return documents.channel_document(item.channel, not self.network.access.readonly)
        if board.lines is None:
            return []
        return documents.transcript(board.lines, board.has_earlier, item.chat.problem)

    async def _open(self, dialog: Callable[..., Screen[None]], *about: object) -> None:
        await self.app.push_screen(dialog(self.room, self.board.client, *about))

    async def _read(self) -> None:
        if self.in_front and (item := self.table.selected) and item.chat:
            await self.board.client.mark_read(item.channel.name, item.chat.id)

    def _send(self) -> None:
        if _on_chat(self) and self.composer.text.strip() and not self._sending:
            self._sending = True
            attempt(self, partial(self._deliver, self.row, self.composer.text))

    async def _deliver(self, item: BoardItem, text: str) -> None:
        assert item.chat
        try:
            await self.board.client.say(item.channel.name, item.chat.id, text)
        except AnetError as error:
            self._problem.show(error.message)
            return
        finally:
            self._sending = False
        self.room.drafts[f"channel {item.key}"].sent(text)
        if self._shown == item.key:
            self.composer.replace_all(self.composer.text.removeprefix(text))
            self._problem.show(None)
            self.reader.bottom()

    @_change_action(
        "enter i tab",
        "write",
        "Write into the chat as the bot",
        when=lambda pane: _on_chat(pane) and pane.screen.focused is not pane.composer,
        unless=_cannot_write,
    )
    def write(self) -> None:
        self.take_focus(self.composer)

    @view_action(
        "escape tab",
        "all keys",
        "Leave the text box for the list, where all keys work",
        when=lambda pane: pane.screen.focused is pane.composer,
    )
    def leave_composer(self) -> None:
        self.take_focus(self.table)

    @_change_action(
        "t ctrl+t",
        "take over",
        "Keep the agent out of the chat, to answer there yourself",
        when=lambda pane: _on_chat(pane) and not pane.row.chat.taken_over,
    )
    def take_over(self, taken: bool = True) -> None:
        channel, chat, _ = self.row
        if chat:
            attempt(self, partial(self.board.client.take_over, channel.name, chat.id, taken))

    @_change_action(
        "h ctrl+t",
        "hand back",
        "Let the agent answer in the chat again",
        when=lambda pane: _on_chat(pane) and pane.row.chat.taken_over,
    )
    def hand_back(self) -> None:
        self.take_over(taken=False)

    @_change_action("a", "admit", "Admit the stranger", when=_on_applicant)
    async def admit(self) -> None:
        await self._open(dialogs.admitting, self.row.channel, self.row.applicant)

    @_change_action("r", "refuse", "Ignore the stranger from now on", when=_on_applicant)
    async def refuse(self) -> None:
        await self._open(dialogs.refusing, self.row.channel, self.row.applicant)

    @_change_action("n", "add", "Add a channel, or replace a token", unless=_without_nodes)
    def add(self) -> None:
        async def choose_kind() -> None:
            await self._open(dialogs.kind_picker, await self.board.client.kinds(), added)

        def added(channel: ChannelStatus) -> None:
            self._newest, self.search = channel.name, ""
            self.board.refresh()

        attempt(self, choose_kind)

    @_change_action("p", "pair", "Show a new pairing code", when=_on_channel)
    async def pair(self) -> None:
        channel = self.row.channel
        offer = partial(self.board.client.pair, channel.name)
        if channel.owner is None:
            return attempt(self, offer)
        owner = documents.name_of(channel.owner)
        question = safe_line(f"Whoever sends it takes the place of {owner}.")
        confirm = Confirm("A new code?", question, Choice("Show it", offer))
        return await self.app.push_screen(confirm)

    @_change_action("u", "people", "Admit or refuse someone", when=_on_channel)
    async def people(self) -> None:
        await self._open(dialogs.people_picker, self.row.channel)

    @_change_action(
        "o", "notices", "Choose what the owner is told of", when=_on_channel, unless=_cannot_write
    )
    async def notices(self) -> None:
        await self._open(dialogs.notices_form, self.row.channel)

    @_change_action("d", "remove", "Remove the channel", when=_on_channel)
    async def remove_channel(self) -> None:
        await self._open(dialogs.removing, self.row.channel)

    @view_action("[ ctrl+up", "scroll", "Scroll the detail up", footer=False)
    def scroll_back(self) -> None:
        self.reader.page_up()

    @view_action("] ctrl+down", "scroll", "Scroll the detail down", footer=False)
    def scroll_on(self) -> None:
        self.reader.page_down()

    @view_action(
        "ctrl+g",
        "earlier lines",
        "Show earlier lines of a long chat",
        when=_on_chat,
        unless=lambda pane: None if pane.board.has_earlier else "All lines are shown.",
        footer=False,
    )
    def earlier_lines(self) -> None:
        self.board.load_earlier()
