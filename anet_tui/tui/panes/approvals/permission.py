"""An agent's request to run a command, edit files or use a tool."""

from collections.abc import Iterator
from functools import partial

from anet_tui.formatting.values import sender_of, short_id
from anet_tui.tui.dialogs.form import Ask, Typed
from anet_tui.tui.input.actions import action
from anet_tui.tui.panes.approvals.case import Case, named
from anet_tui.tui.state.jobs import Job
from anet_tui.tui.widgets.blocks import Block, Exact, Heading, Styled, fact
from anet_tui.tui.widgets.fields import Field
from anet_tui.tui.widgets.spans import Span, muted
from hub.protocol.approvals import Approval, Decision
from hub.protocol.base import build

_WISHES = {"command": "run a command", "edit": "edit files", "other": "use a tool"}
_SUBJECTS = {"command": "Command", "edit": "Files", "other": "Tool"}
_WILDCARDS = {
    "command": "`pytest *` covers pytest with any arguments, but never a chained command",
    "edit": "`src/*` covers all below that folder, but never a .git folder",
    "other": "`mcp__github__*` covers the tools whose names start so",
}
_LONGEST_EDITED = 1_000


class Permission(Case):
    approval: Approval

    async def load(self) -> None:
        self.approval = await self.network.hub.approval(self.item.id)

    def document(self) -> Iterator[Block]:
        asked = self.approval
        wish = Span(f" wants to {_WISHES[asked.kind]}")
        yield Styled((named(asked.node, "bold"), wish, muted(" with "), named(asked.tool)))
        if place := ":".join(filter(None, (asked.host, asked.workdir))):
            yield fact("In", named(place))
        origin = f"{short_id(asked.task_id)} from {sender_of(asked)}:"
        yield fact("For task", named(origin, "$muted"), Span(" "), named(asked.task_title))
        yield Heading(_SUBJECTS[asked.kind])
        yield from map(Exact, asked.subjects)
        if asked.detail and asked.kind == "edit":
            yield from (Heading("Diff"), Exact(asked.detail, "diff"))
        elif asked.detail:
            yield from (Heading("With"), Exact(asked.detail))

    def _decision(self, **decision: object) -> Job:
        return partial(self.network.hub.decide, self.item.id, build(Decision, **decision))

    @action("a", "allow", "Permission: allow it once")
    def allow(self) -> None:
        self.settle_now(self._decision(allowed=True), f"Allowed once: {self.item.title}")

    @action("c", "conversation", "Permission: allow exactly this throughout its conversation")
    def allow_in_conversation(self) -> None:
        decision = self._decision(allowed=True, scope="conversation")
        self.settle_now(decision, f"Allowed in this conversation: {self.item.title}")

    @action("A", "always", "Permission: always allow this, or a pattern, on its node")
    async def allow_always(self) -> None:
        asked = self.approval
        first, *more = asked.subjects
        fits = not more and first.isprintable() and len(first) <= _LONGEST_EDITED
        field = Field(first if fits else "", "exactly what it asks for now", id="pattern")
        field.select_on_focus = False

        async def answer(typed: Typed) -> None:
            pattern = None if typed["pattern"] in ("", first.strip()) else typed["pattern"]
            decision = self._decision(allowed=True, scope="always", pattern=pattern)
            await self.settle(decision, f"Always allowed: {pattern or self.item.title}")

        text = (
            "Left as it is, the rule covers exactly this. A * at the end widens it: "
            f"{_WILDCARDS[asked.kind]}. It holds for anyone's task, until you remove it in Rules."
        )
        title, row = f"Always allow on {asked.node}", ("Pattern", field)
        await Ask(self.room, title, text, row, answer=answer, optional=["pattern"]).open()

    @action("d", "deny", "Permission: deny it, with a reason")
    async def deny(self) -> None:
        def deny(reason: str | None) -> Job:
            return self._decision(allowed=False, reason=reason)

        item = self.item
        text = f"{named(item.title).text}\nThe agent is told the reason, and goes on without."
        await self.refuse(f"Deny {item.node}'s request", text, deny, f"Denied: {item.title}")
