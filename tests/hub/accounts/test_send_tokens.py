import re

import pytest

from hub.protocol.accounts.models import NewSendToken, Role
from hub.protocol.approvals import Decision
from hub.protocol.errors import Reason
from hub.protocol.tasks.guests import Guest
from hub.protocol.tasks.models import TaskFilter
from tests.support.hub import refused, send
from tests.support.runs import PlayedRun

OPEN = {
    *("GET /v1/uploads/check", "POST /v1/uploads/clear"),
    *("POST /v1/tasks", "GET /v1/tasks", "POST /v1/files", "POST /v1/tasks/x/cancel"),
    *("GET /v1/tasks/count", "POST /v1/tasks/cancel"),
    *(f"GET /v1/tasks/x{rest}" for rest in ("", "/wait", "/result", "/output", "/files/x")),
}


@pytest.fixture
async def node(hub):
    return await hub.node("coder")


@pytest.fixture
def sender(hub, node):
    async def make(maker=hub.admin):
        new = NewSendToken(name="ci", network_id=(await maker.whoami()).network_id, node="coder")
        return hub.client((await maker.accounts.create_send_token(new))[1])

    return make


async def test_every_other_route_of_every_door_is_closed(hub, sender):
    paths = (await hub.admin.connection.request("GET", "/openapi.json"))["paths"]
    routes = {f"{m.upper()} {re.sub('{.*?}', 'x', path)}" for path in paths for m in paths[path]}
    routes |= {"POST /mcp", "POST /a2a/coder", "GET /a2a/coder/.well-known/agent-card.json"}
    headers = {"Authorization": f"Bearer {(await sender()).connection.token}"}
    assert routes > OPEN
    for route in routes - OPEN:
        response = await hub.http.request(*route.split(), headers=headers)
        assert response.status_code == 403 and "only sends" in response.text, route


async def test_it_reaches_one_node_under_any_name_and_learns_of_no_other(hub, node, sender):
    ci, other = await sender(), await hub.node("other")
    await other.publish()
    for name in ("other", other.aid, "missing"):
        with refused(Reason.PERMISSION_DENIED, "only sends"):
            await send(ci, name)
        with refused(Reason.PERMISSION_DENIED, "only sends"):
            await ci.tasks(TaskFilter(node=name))
    await hub.admin.rename_node("coder", "writer")
    assert [(await send(ci, name)).state for name in ("writer", node.aid)] == ["queued"] * 2
    await hub.admin.delete_node("writer")
    await hub.node("writer")
    with refused(Reason.PERMISSION_DENIED):
        await send(ci, "writer")


async def test_it_knows_only_its_own_tasks_though_an_admin_made_it(hub, node, sender):
    ci, twin = await sender(), await sender()
    file = await hub.admin.attach("secret.txt", b"secret")
    foreign = [await send(who, "coder", message_id="same") for who in (hub.admin, twin)]
    own = await send(ci, "coder", message_id="same")
    assert [task.id for task in (await ci.tasks(TaskFilter())).tasks] == [own.id]
    assert (await ci.tasks(TaskFilter(sender="admin", by_change=True))).total == 0
    for task in foreign:
        for attempt in (
            *(ci.task(task.id), ci.wait(task.id, 0), ci.cancel(task.id), anext(ci.output(task.id))),
            *(send(ci, "coder", continues=task.id), send(ci, "coder", parent_id=task.id)),
        ):
            with refused(Reason.TASK_NOT_FOUND):
                await attempt
        with refused(Reason.PERMISSION_DENIED):
            await send(ci, "coder", context_id=task.context_id)
    with refused(Reason.NOT_FOUND):
        await send(ci, "coder", files=[file])
    with refused(Reason.PERMISSION_DENIED):
        await send(ci, "coder", guest=Guest(source="x", id="1", name="boss", standing="owner"))
    assert (await send(ci, "coder", continues=own.id)).context_id == own.context_id
    assert (await ci.cancel(own.id)).state == "canceled"
    assert (await hub.admin.task(own.id)).text == "work"


async def test_it_has_no_more_rights_than_its_maker_has_now(hub, sender):
    member = await hub.user("member", Role.MEMBER)
    ci, me = await sender(member), await member.whoami()
    assert (await send(ci, "coder")).state == "held"
    await hub.admin.accounts.set_role(me.network_id, me.user_id, Role.VIEWER)
    with refused(Reason.PERMISSION_DENIED):
        await send(ci, "coder")
    await hub.admin.accounts.remove_member(me.network_id, me.user_id)
    with refused(Reason.UNAUTHORIZED):
        await ci.tasks(TaskFilter())


async def test_no_ask_denies_at_once_down_the_tree_but_keeps_standing_rules(hub, node):
    await send(hub.admin, "coder")
    asking = await PlayedRun.start(hub, node)
    await asking.ask("make test")
    await hub.admin.decide(
        (await hub.admin.approvals())[0].id, Decision(allowed=True, scope="always")
    )

    helper = await hub.node("helper")
    await send(hub.admin, "coder", no_ask=True)
    parent = await PlayedRun.start(hub, node)
    await send(parent.client, "helper", no_ask=False)
    for run in (parent, await PlayedRun.start(hub, helper)):
        _, verdict = await run.ask("rm -r build")
        assert not verdict.allowed and "no_ask" in verdict.reason
    assert (await parent.ask("make test"))[1].allowed and await hub.admin.approvals() == []
    await hub.admin.cancel(parent.id)
    assert (await hub.admin.retry(parent.id)).no_ask
