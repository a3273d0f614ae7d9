"""The Channels pane: chats, access requests, the transcript, and a box to write as the bot."""

from functools import partial

from textual.containers import Vertical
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
_INVITATION = (
    "A channel lets you run the agents from Telegram or another chat service. "
    "Press {channels.add:n} to add one."
)
_ELSEWHERE = "Channels belong to a machine's daemon. Open `anet` on the machine that runs them."


def _on_channel(pane: "ChannelsPane") -> bool:
    return bool((item := pane.table.selected) and not (item.chat or item.stranger))


def _on_chat(pane: "ChannelsPane") -> bool:
    return bool(pane.table.selected and pane.table.selected.chat)


def _on_stranger(pane: "ChannelsPane") -> bool:
    return bool(pane.table.selected and pane.table.selected.stranger)


def _voiceless(pane: "ChannelsPane") -> str | None:
    return None if pane.item.channel.can_write else "Only its agent can write in this channel."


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

    @property
    def item(self) -> BoardItem:
        assert self.table.selected, "the action's `when` rules this out"
        return self.table.selected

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
        self.composer.display = may_change and _on_chat(self) and not _voiceless(self)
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
        if item.stranger:
            return documents.stranger_document(item.channel, item.stranger)
        if item.chat is None:
            return documents.channel_document(item.channel, not self.network.access.readonly)
        if board.lines is None:
            return []
        return documents.transcript(board.lines, board.has_earlier, item.chat.problem)

    async def _read(self) -> None:
        if self.in_front and (item := self.table.selected) and item.chat:
            await self.board.client.mark_read(item.channel.name, item.chat.id)

    def _send(self) -> None:
        if _on_chat(self) and self.composer.text.strip() and not self._sending:
            self._sending = True
            attempt(self, partial(self._deliver, self.item, self.composer.text))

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

    @action(
        "enter i tab",
        "write",
        "Write into the chat as the bot",
        needs=_CHANGE,
        when=lambda pane: _on_chat(pane) and pane.screen.focused is not pane.composer,
        unless=_voiceless,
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

    @action(
        "t ctrl+t",
        "take over",
        "Keep the agent out of the chat, to answer there yourself",
        needs=_CHANGE,
        when=lambda pane: _on_chat(pane) and not pane.item.chat.taken_over,
    )
    def take_over(self, taken: bool = True) -> None:
        channel, chat, _ = self.item
        if chat:
            attempt(self, partial(self.board.client.take_over, channel.name, chat.id, taken))

    @action(
        "h ctrl+t",
        "hand back",
        "Let the agent answer in the chat again",
        needs=_CHANGE,
        when=lambda pane: _on_chat(pane) and pane.item.chat.taken_over,
    )
    def hand_back(self) -> None:
        self.take_over(taken=False)

    @action("a", "admit", "Admit the stranger", needs=_CHANGE, when=_on_stranger)
    async def admit(self) -> None:
        channel, _, person = self.item
        if person:
            await self.app.push_screen(
                dialogs.admitting(self.room, self.board.client, channel, person)
            )

    @action("r", "refuse", "Ignore the stranger from now on", needs=_CHANGE, when=_on_stranger)
    async def refuse(self) -> None:
        channel, _, person = self.item
        if person:
            await self.app.push_screen(
                dialogs.refusing(self.room, self.board.client, channel, person)
            )

    @action("n", "add", "Add a channel, or replace a token", needs=_CHANGE, unless=_without_nodes)
    def add(self) -> None:
        async def choose_kind() -> None:
            kinds = await self.board.client.kinds()
            await self.app.push_screen(
                dialogs.kind_picker(self.room, self.board.client, kinds, added)
            )

        def added(channel: ChannelStatus) -> None:
            self._newest, self.search = channel.name, ""
            self.board.refresh()

        attempt(self, choose_kind)

    @action("p", "pair", "Show a new pairing code", needs=_CHANGE, when=_on_channel)
    async def pair(self) -> None:
        channel = self.item.channel
        offer = partial(self.board.client.pair, channel.name)
        if channel.owner is None:
            return attempt(self, offer)
        question = safe_line(
            f"Whoever sends it takes the place of {documents.name_of(channel.owner)}."
        )
        return await self.app.push_screen(
            Confirm("A new code?", question, Choice("Show it", offer))
        )

    @action("u", "people", "Admit or refuse someone", needs=_CHANGE, when=_on_channel)
    async def people(self) -> None:
        await self.app.push_screen(
            dialogs.people_picker(self.room, self.board.client, self.item.channel)
        )

    @action(
        "o",
        "notices",
        "Choose what the owner is told of",
        needs=_CHANGE,
        when=_on_channel,
        unless=_voiceless,
    )
    async def notices(self) -> None:
        await self.app.push_screen(
            dialogs.notices_form(self.room, self.board.client, self.item.channel)
        )

    @action("d", "remove", "Remove the channel", needs=_CHANGE, when=_on_channel)
    async def remove_channel(self) -> None:
        await self.app.push_screen(
            dialogs.removing(self.room, self.board.client, self.item.channel)
        )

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
