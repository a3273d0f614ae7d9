"""Another user's task, which one of the user's nodes holds until it is approved."""

from collections.abc import Iterator
from functools import partial

from anet_tui.formatting.values import counted
from anet_tui.tui.dialogs.choose import Choice, Confirm
from anet_tui.tui.input.actions import action
from anet_tui.tui.panes.approvals.case import TaskCase, named
from anet_tui.tui.state.jobs import Job
from anet_tui.tui.widgets.blocks import Block, Styled
from anet_tui.tui.widgets.spans import Span
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.inbound import InboundChange, Standing
from hub.protocol.tasks.lifecycle import State


def _has_no_peer(case: "HeldTask") -> str | None:
    me = case.network.me
    if case.task.node_aid is None:
        return "An outside worker keeps no list of peers; approve or reject each task."
    if me and case.task.sender_user == me.username:
        return "Your own node handed this on as part of someone else's task; approve or reject it."
    return None


class HeldTask(TaskCase):
    def document(self) -> Iterator[Block]:
        task = self.task
        extras = {"follow-up": len(task.asked) - 1, "file": len(task.all_files)}
        rest = " and ".join(counted(count, noun) for noun, count in extras.items() if count)
        powers = "It can only answer." if self._only_answers else "It would act with all its tools."
        what = (
            Span("A task for "),
            named(task.node, "bold"),
            Span(f", with {rest}. " if rest else ". "),
        )
        yield Styled((*what, Span(powers, "" if self._only_answers else "$warning")))
        yield from (*self.origin(), *self.exchange())

    @property
    def _only_answers(self) -> bool:
        runtime = self.network.runtime_of(self.task.node_id)
        return runtime is not None and runtime.only_answers

    @property
    def _sender(self) -> str:
        return named(self.item.sender).text

    @action("a", "approve", "Held task: approve it")
    def approve(self) -> None:
        approve = partial(self.network.hub.approve, self.task.id, self.task.version)
        self.settle_now(approve, f"Approved {self._sender}'s task for {self.task.node}.")

    @action("d", "reject", "Held task: reject it, with a reason")
    async def reject(self) -> None:
        def reject(reason: str | None) -> Job:
            return partial(self.network.hub.reject, self.task.id, reason)

        text = f"It never runs, and {self._sender} is told the reason."
        await self.refuse("Reject this task", text, reject, f"Rejected {self._sender}'s task.")

    @action("A", "allow peer", "Held task: always allow its sender", unless=_has_no_peer)
    async def allow_peer(self) -> None:
        sender, node = self._sender, self.task.node
        question = (
            f"{node} will take every task from {sender} without asking you: this one, any "
            "others that wait, and all later ones. "
        )
        if self._only_answers:
            question += f"{node} can only answer."
        else:
            question += (
                f"That is full trust: {sender} can then make {node} do all that it may do on "
                "its machine, and spend what it may spend."
            )
        # A node that acts still holds the tasks of a peer who is merely allowed.
        standing: Standing = "allow" if self._only_answers else "trust"
        await self._confirm(f"Always {standing} {sender}", question, standing)

    @action("D", "deny peer", "Held task: deny its sender from now on", unless=_has_no_peer)
    async def deny_peer(self) -> None:
        task = self.task
        question = (
            f"{task.node} rejects this task and all later ones from {self._sender}, and ends "
            "any of theirs that are open."
        )
        if task.signature:
            question += f" It bars this one node, not its owner, {task.sender_user}."
        await self._confirm(f"Deny {self._sender}", question, "deny")

    async def _confirm(self, label: str, question: str, standing: Standing) -> None:
        task = self.task

        async def change() -> None:
            peers = InboundChange(peers={task.sender_id: standing})
            await self.network.client.change_inbound(task.node_id, peers)
            if (await self.network.hub.task(task.id)).state is State.HELD:
                raise AnetError(
                    Reason.WRONG_STATE,
                    "The rule is made, but this task still waits, as someone else may have had a "
                    "hand in it; approve or reject it.",
                )

        done = f"{task.node} has a rule for {self._sender} now; Rules lists it."
        choice = Choice(label, partial(self.settle, change, done), "Until you remove it in Rules")
        await self.room.app.push_screen(Confirm(f"{label}?", question, choice))
