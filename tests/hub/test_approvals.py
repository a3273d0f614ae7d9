from contextlib import aclosing
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.protocol.accounts.models import AuditFilter
from hub.protocol.approvals import Decision, Verdict
from hub.protocol.nodes.models import Presence
from hub.protocol.reports import Usage
from hub.protocol.tasks.work import Spending
from hub.services.approvals import service as approvals
from hub.services.approvals.permission_rules import covered
from tests.support.hub import refused, send
from tests.support.runs import PlayedRun

ALLOWED = Verdict(allowed=True)


@pytest.fixture
async def node(hub):
    node = await hub.node("coder")
    await node.link.report(Presence(status="idle", workdir="/work"))
    return node


@pytest.fixture
def begin(hub, node):
    async def begin(**options):
        await send(hub.admin, "coder", **options)
        return await PlayedRun.start(hub, node)

    return begin


@pytest.fixture
async def run(begin):
    return await begin()


async def test_a_request_waits_for_the_owner_and_the_answer_reaches_the_node(hub, node, run):
    question, verdict = await run.ask("/work/a.py", kind="edit", detail="+the diff")
    assert verdict is None and await node.link.ask(question) is None
    (waiting,) = await hub.admin.approvals()
    assert (await hub.admin.approval(waiting.id[:8])).detail == "+the diff"
    assert (await hub.admin.task(run.id)).approvals_waiting == 1
    async with aclosing(node.link.signals()) as signals:
        await anext(signals)
        await hub.admin.decide(waiting.id, Decision(allowed=False, reason="Not that file."))
        assert (await anext(signals)).kind == "inbox"
    assert await node.link.ask(question) == Verdict(allowed=False, reason="Not that file.")
    assert (await hub.admin.task(run.id)).approvals_waiting == 0
    with refused("not_found"):
        await hub.admin.decide(waiting.id, Decision(allowed=True))


async def test_nobody_but_the_nodes_owner_sees_or_answers_a_request(hub, node, run):
    question, _ = await run.ask("make secret-target")
    admin = await hub.user("ada", "admin")
    assert await admin.approvals() == []
    for client, reason in [
        (admin, "not_found"),
        (hub.client(node.token), "permission_denied"),
        (run.client, "permission_denied"),
    ]:
        with refused(reason):
            await client.decide(question.id, Decision(allowed=True))
    with refused("task_not_found"):
        await (await hub.node("other")).link.ask(question)
    await hub.admin.decide(question.id, Decision(allowed=True, scope="always"))
    assert await admin.rules() == []
    log = await hub.admin.accounts.audit_log(AuditFilter(action="permission_allowed"))
    assert len(log.logs) == 1 and "secret-target" not in log.model_dump_json()


async def test_allowing_once_for_a_conversation_and_always(hub, begin, run):
    for command, scope in [("a", "once"), ("b", "conversation"), ("c", "always")]:
        await hub.admin.decide((await run.ask(command))[0].id, Decision(allowed=True, scope=scope))

    async def allowed_unasked(run):
        allowed = [command for command in "abc" if (await run.ask(command))[1] == ALLOWED]
        await run.finish()
        return allowed

    assert await allowed_unasked(run) == ["b", "c"]
    assert await allowed_unasked(await begin(continues=run.id)) == ["b", "c"]
    assert await allowed_unasked(await begin()) == ["c"]
    await hub.admin.remove_rule((await hub.admin.rules())[-1].id)
    assert await allowed_unasked(await begin()) == []
    assert await hub.admin.approvals() == []


async def test_a_pattern_also_answers_what_else_it_covers_but_no_chain(hub, node, run):
    first, second, chained = [
        (await run.ask(c))[0] for c in ("pytest -x", "pytest a", "pytest; rm x")
    ]
    for question, pattern in [(first, "make *"), (chained, "pytest *")]:
        with refused("invalid_input", "does not cover"):
            await hub.admin.decide(
                question.id, Decision(allowed=True, scope="always", pattern=pattern)
            )
    await hub.admin.decide(first.id, Decision(allowed=True, scope="always", pattern="pytest *"))
    assert [await node.link.ask(q) for q in (first, second, chained)] == [ALLOWED, ALLOWED, None]


@pytest.mark.parametrize("pattern", [None, "rm *"])
async def test_a_command_that_ends_in_a_star_is_no_pattern(hub, run, pattern):
    question, _ = await run.ask("rm *")
    await hub.admin.decide(question.id, Decision(allowed=True, scope="always", pattern=pattern))
    assert [(await run.ask(command))[1] for command in ("rm *", "rm -rf /")] == [ALLOWED, None]


async def test_a_folders_pattern_covers_only_what_is_in_it(hub, run):
    question, _ = await run.ask("/work/a.py", kind="edit")
    await hub.admin.decide(question.id, Decision(allowed=True, scope="always", pattern="*"))
    assert (await run.ask("/work/src/b.py", "/work/c", kind="edit"))[1] == ALLOWED
    for outside in ("/work2/a", "/work/../etc/x", "/work/.git/hooks/pre-commit"):
        assert (await run.ask("/work/a.py", outside, kind="edit"))[1] is None
    assert (await run.ask("/work/run.sh"))[1] is None


@given(
    st.text("ab -'\"", max_size=6),
    st.sampled_from([";", "&&", "|", "&", "\n", "\r", "`", "$(", ">", "<(", "${"]),
)
def test_a_chained_command_never_matches_its_first_part(arguments, joint):
    rules = [SimpleNamespace(kind="command", pattern="git status *", wildcard=True)]
    assert covered("command", ["git  status --short"], rules)
    assert not covered("command", ["git statusx"], rules)
    assert not covered("command", [f"git status {arguments}{joint} rm x"], rules)


async def test_a_request_goes_when_it_is_withdrawn_or_its_run_ends(hub, node, run):
    withdrawn, left = (await run.ask("a"))[0], (await run.ask("b"))[0]
    await node.link.ask(withdrawn.model_copy(update={"withdrawn": True}))
    assert (await node.link.inbox(0)).unanswered == [left.id]
    canceled = await hub.admin.cancel(run.id)
    assert canceled.approvals_waiting == 0 and await hub.admin.approvals() == []
    assert not (await node.link.ask(left)).allowed and not (await run.ask("c"))[1].allowed


async def test_a_request_left_for_a_day_is_denied(hub, node, run, monkeypatch):
    question, _ = await run.ask("a")
    (waiting,) = await hub.admin.approvals()
    assert (waiting.expires_at - waiting.created_at).total_seconds() == pytest.approx(86_400)
    await hub.services.approvals.deny_forgotten()
    assert await node.link.ask(question) is None
    monkeypatch.setattr(approvals, "WAIT_SECONDS", 0)
    await hub.services.approvals.deny_forgotten()
    assert "within a day" in (await node.link.ask(question)).reason


async def test_usage_adds_up_over_attempts_and_repeats_add_nothing(hub, node, run):
    other = await hub.node("other")
    early = Spending(attempt=run.attempt, usage=Usage(input_tokens=10, output_tokens=1))
    for _ in range(2):
        await node.link.spend(early)
    with refused("task_not_found"):
        await other.link.spend(early)
    await hub.admin.reassign(run.id, "other")
    with refused("stale_attempt"):
        await run.finish(usage=Usage(input_tokens=30, output_tokens=3, cost=0.25))
    await node.link.spend(early)
    await (await PlayedRun.start(hub, other)).finish(usage=Usage(input_tokens=100))
    assert (await hub.admin.task(run.id)).usage == Usage(
        input_tokens=130, output_tokens=3, cost=0.25
    )
    by_node = [(row.node, row.tasks, row.tokens, row.cost) for row in await hub.admin.usage(2)]
    assert by_node == [("coder", 1, 33, 0.25), ("other", 1, 100, None)]
