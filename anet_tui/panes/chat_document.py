"""A conversation as a document."""

from anet_tui.panes.base import LOADING
from anet_tui.panes.task_document import chat_turn
from anet_tui.room.actions import keyed
from anet_tui.room.conversation import Conversation
from anet_tui.room.network import Network
from anet_tui.room.rights import cannot_send
from anet_tui.widgets.blocks import GAP, Block, note

_GO_NOW = " {chat.redirect:ctrl+t} stops that and goes now."


def chat_document(network: Network, talk: Conversation, expanded: bool) -> list[Block]:
    if not talk.loaded and not talk.turns:
        return [note(talk.problem.message if talk.problem else LOADING)]
    if not talk.turns:
        invitation = keyed(
            "A new conversation. Write below, and press {composer.send:enter} to send."
        )
        return [note(cannot_send(network) or invitation)]
    earlier = note(keyed("{chat.earlier_turns:ctrl+g} shows earlier turns"))
    blocks: list[Block] = [earlier, GAP] if talk.has_earlier else []
    waiting = talk.waiting_turns
    for turn in talk.turns.values():
        if turn.task:
            blocks += chat_turn(network, turn.task, turn.live, expanded)
            if turn.task in waiting:
                how = keyed(_GO_NOW) if turn.task is waiting[-1] else ""
                blocks.insert(-1, note(f"Waits for the turn above.{how}", "$warning"))
        else:
            blocks += [note(turn.problem.message if turn.problem else LOADING), GAP]
    return blocks[:-1]
