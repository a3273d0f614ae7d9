"""The queue of agents' permission requests. Only a node's owner can see or answer them."""

import posixpath

from hub.protocol.approvals import WAIT_SECONDS, ApprovalSummary, Decision, Question, Rule, Verdict
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.lifecycle import State
from hub.services.accounts import audit
from hub.services.accounts.authentication import new_id
from hub.services.approvals.permission_rules import covered
from hub.services.callers import Caller
from hub.services.messages.task_replies import title_of
from hub.services.tasks.service import task_not_found
from hub.store.approvals import ApprovalRecord, RuleDraft
from hub.store.records import TaskRecord
from hub.store.store import Store
from hub.support.clock import earliest_now

_SHORTEST_PREFIX = 4
_NOBODY_TO_ASK = Verdict(
    allowed=False,
    reason="This task was sent with `no_ask`, so nobody can allow that; do without it.",
)


class Approvals:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def ask(self, caller: Caller, question: Question) -> Verdict | None:
        node_id, use = caller.as_node(), question.use

        def decide(task: TaskRecord | None, rules: list[Rule]) -> Verdict | None:
            if task is None or node_id not in (task.node_id, task.previous_node_id):
                raise task_not_found(question.attempt.task_id)
            run = (task.node_id, task.attempt, task.state)
            if question.withdrawn or run != (node_id, question.attempt.number, State.RUNNING):
                return Verdict(allowed=False, reason="The request was withdrawn.")
            if covered(use.kind, use.subjects, rules):
                return Verdict(allowed=True)
            return _NOBODY_TO_ASK if task.no_ask else None

        return await self._store.approvals.ask(question, title_of(", ".join(use.subjects)), decide)

    async def waiting(self, caller: Caller) -> list[ApprovalSummary]:
        caller.require_person()
        return await self._store.approvals.waiting(caller.network_id, caller.user_id)

    async def get(self, caller: Caller, approval_id: str) -> ApprovalRecord:
        """Return a waiting request by its id or an id prefix."""
        caller.require_person()
        found = await self._store.approvals.starting_with(
            caller.network_id, caller.user_id, approval_id
        )
        if len(found) != 1 or len(approval_id) < _SHORTEST_PREFIX:
            raise _not_waiting()
        return found[0]

    async def decide(self, caller: Caller, approval_id: str, decision: Decision) -> None:
        approval = await self.get(caller, approval_id)
        rules = _rules_from(approval, decision)
        action = "permission_allowed" if decision.allowed else "permission_denied"
        detail = f"{approval.tool} on {approval.node}, {decision.scope}"
        answered = await self._store.approvals.answer(
            approval,
            Verdict(allowed=decision.allowed, reason=decision.reason),
            rules,
            lambda other, standing: covered(other.kind, other.subjects, standing),
            audit.entry(caller, action, ("task", approval.task_id), detail),
        )
        if not answered:
            raise _not_waiting()

    async def rules(self, caller: Caller) -> list[Rule]:
        caller.require_person()
        return await self._store.approvals.rules(caller.network_id, caller.user_id)

    async def remove_rule(self, caller: Caller, rule_id: str) -> None:
        for rule in await self.rules(caller):
            if rule.id == rule_id:
                entry = audit.entry(caller, "rule_removed", ("rule", rule_id), rule.node)
                return await self._store.approvals.remove_rule(rule_id, entry)
        raise AnetError(Reason.NOT_FOUND, "You have no such rule.", case="no_rule")

    async def deny_forgotten(self) -> None:
        verdict = Verdict(allowed=False, reason="The operator did not answer within a day.")
        await self._store.approvals.deny_older_than(earliest_now() - WAIT_SECONDS, verdict)


def _rules_from(approval: ApprovalRecord, decision: Decision) -> list[RuleDraft]:
    standing = decision.scope != "once"
    if (standing and not decision.allowed) or (decision.pattern and not standing):
        raise AnetError(
            Reason.INVALID_INPUT,
            "A pattern is for allowing always or for a conversation; choose one, or leave it out.",
        )
    if not standing:
        return []
    patterns = [(subject, False) for subject in approval.subjects]
    # A command that itself ends in `*`, such as `rm *`, is meant exactly.
    if (given := decision.pattern) and [given] != approval.subjects:
        if approval.kind == "edit":
            given = posixpath.normpath(posixpath.join(approval.workdir or "/", given))
        patterns = [(given, given.endswith("*"))]
    context_id = approval.context_id if decision.scope == "conversation" else None
    rules = [
        RuleDraft(new_id("rule"), approval.node_id, approval.kind, pattern, wildcard, context_id)
        for pattern, wildcard in patterns
    ]
    if not covered(approval.kind, approval.subjects, rules):
        raise AnetError(
            Reason.INVALID_INPUT,
            "That pattern does not cover this request; a `*` goes at the end, and never covers a "
            "chained command or a `.git` folder. A file's pattern starts with its full path.",
        )
    return rules


def _not_waiting() -> AnetError:
    return AnetError(Reason.NOT_FOUND, "No such request waits for you.", case="no_request")
