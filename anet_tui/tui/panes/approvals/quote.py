"""A skill's quote that the user must decide on, for their own task or for a node's."""

from collections.abc import Iterator
from functools import partial

from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import counted
from anet_tui.tui.dialogs.choose import node_picker
from anet_tui.tui.input.actions import action, daemon_action
from anet_tui.tui.panes.approvals.case import TaskCase, named
from anet_tui.tui.panes.payments.accounts import nodes_here
from anet_tui.tui.panes.payments.forms import Terms, offer_to_pay
from anet_tui.tui.state.jobs import attempt
from anet_tui.tui.widgets.blocks import Block, Styled, fact, note
from anet_tui.tui.widgets.labels import local_time
from anet_tui.tui.widgets.spans import Span, dotted, muted
from hub.client.hub_client import HubClient
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import Node
from hub.protocol.tasks.models import Task
from node.payments.prices import check_price


async def _price_check(hub: HubClient, task: Task) -> tuple[Span, ...]:
    too_high, signed, card_problem = await check_price(task, hub.entry)
    if signed is None:
        why = safe_line(card_problem or "its card has no price for this")
        return Span("? unverified", "bold $warning"), muted(f": {why}")
    if too_high:
        return Span("✗ mismatch", "bold $error"), Span(f": its signed card asks only {signed:,}")
    return Span("✓ verified", "$success"), muted(f" here: the payee's signed card asks {signed:,}")


def _cannot_pay(case: "Quote") -> str | None:
    if case.payers:
        return None
    if case.network.is_mine(case.task.sender_id):
        return "Only a node holds credit, and you have none on this machine; add one in Nodes."
    node = case.network.credits.holders.get(case.task.sender_id)
    host = node.host if node and node.host else "its own machine"
    return safe_line(f"{case.task.sender} signs its payments, and its key is on {host}; pay there.")


class Quote(TaskCase):
    payers: list[Node]
    """The node that sent the task or, for the user's own, any that can sign here."""
    terms: Terms

    async def load(self) -> None:
        await super().load()
        task, here = self.task, await nodes_here(self.network)
        if self.network.is_mine(task.sender_id):
            self.payers = [node for node in here if node.aid != task.node_aid] or here
        else:
            self.payers = [node for node in here if node.aid == task.sender_id]

        self.terms = {
            "Amount": (Span(self._amount, "bold"), Span(" for "), named(task.skill or "")),
            "Payee": dotted(named(task.node, "bold"), self.which_network),
            "AID": (named(task.node_aid or ""),),
            "Price": await _price_check(self.network.hub, task),
        }

    @property
    def _amount(self) -> str:
        return counted(self.task.price or 0, "credit")

    def document(self) -> Iterator[Block]:
        task = self.task
        mine = self.network.is_mine(task.sender_id)
        caller = Span("You", "bold") if mine else named(task.sender, "bold")
        yield Styled((caller, Span(" called a skill that has a price. Nothing is paid yet.")))
        if obstacle := _cannot_pay(self):
            yield note(obstacle, "$warning")
        yield from (fact(name, *value) for name, value in self.terms.items())
        if task.quote_expires_at:
            yield fact("Expires", Span(local_time(task.quote_expires_at)))
        yield from self.exchange()

    @daemon_action("a", "pay", "Quote: pay it, after a confirmation", unless=_cannot_pay)
    async def pay(self) -> None:
        offer = partial(offer_to_pay, self.room, self.terms, self.task.price or 0, self._pay_from)
        if len(self.payers) > 1:
            await self.room.app.push_screen(node_picker("Pay from", self.payers, offer))
        else:
            attempt(self.room, partial(offer, self.payers[0]))

    async def _pay_from(self, payer: Node) -> None:
        async def sign() -> None:
            payment = await self.network.client.daemon.market.pay(payer.id, self.task)
            if payment.spend_refusal:
                raise AnetError(
                    Reason.WRONG_STATE,
                    f"{payment.message} Nothing was paid; "
                    f"paying again offers to change {payment.limit}.",
                )

        await self.settle(sign, f"Paid {self._amount}, held until {self.task.node} delivers.")

    @action("d", "reject", "Quote: reject it, which cancels the task")
    async def reject(self) -> None:
        question = f"Nothing is paid, and the task for {named(self.task.node).text} is canceled."
        done = "Rejected the quote."
        await self.confirm_cancel("Reject this quote?", question, "Reject the quote", done)
