"""Choosing a node by name."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from anet_tui.tui.dialogs.choose import Choice, Picker
from anet_tui.tui.widgets.labels import status_label
from hub.protocol.nodes.models import Node


def node_picker(
    title: str, nodes: Iterable[Node], chosen: Callable[[Node], Awaitable[None]]
) -> Picker:
    def choice(node: Node) -> Choice:
        note = f"{status_label(node.status).text:<10} {node.runtime or ''}"
        return Choice(node.alias, partial(chosen, node), note)

    return Picker(title, [choice(node) for node in nodes])
