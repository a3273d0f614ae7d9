"""Starting `anet mcp`, what it offers, and what its token may do."""

import asyncio
import contextlib
import re

import httpx
import pytest

from anet_tui.daemon.control import control_app
from hub.protocol.errors import AnetError
from hub.protocol.tasks.models import NewTask, TaskFilter
from node.config.selection import named_folder
from node.mcp.arguments import Patience
from node.mcp.claude_push import INSTRUCTIONS
from node.mcp.proxy import Proxy
from node.mcp.token import stored_token
from tests.support.machines import Machine
from tests.support.mcp_client import anet_mcp
from tests.support.waiting import eventually

# Read-only, destructive, idempotent, open-world.
HINTS = {
    **dict.fromkeys(["list_agents", "get_agent_card", "get_balance"], "TFTT"),
    **dict.fromkeys(["wait_task", "get_task", "list_tasks"], "TFTF"),
    **dict.fromkeys(["audit", "node_status", "inbound_pending"], "TFTF"),
    **dict.fromkeys(["send_message", "reply_task"], "FFFT"),
    "cancel_task": "FTTT",
    "submit_payment": "FTFT",
    "reject_payment": "FFTT",
}


async def test_the_fourteen_tools_are_those_of_the_guide(mine):
    tools = (await mine.client.list_tools()).tools
    hints = {t.name: t.annotations.model_dump(exclude={"title"}).values() for t in tools}
    assert {name: "".join(str(h)[0] for h in found) for name, found in hints.items()} == HINTS
    assert all("prove" in t.description and "$ref" not in str(t.input_schema) for t in tools)
    guide = mine.client.instructions
    assert len(f"{INSTRUCTIONS}\n\n{guide}") <= 2_048  # Claude Code shows no more.
    assert all(f"`{name}`" in guide for name in HINTS)


async def test_bad_input_gets_a_sentence_and_sends_nothing(mine, client, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("mine")
    to = {"to": "me", "text": "Hi."}
    for reason, tool, given in [
        ("task_not_found", "submit_payment", {"task_id": "abcd"}),
        ("invalid_input", "reject_payment", {"task_id": "abcd", "accept": {}}),
        ("invalid_input", "send_message", to | {"skill": "sum", "args": {"a": 1}}),
        ("invalid_input", "send_message", {"to": "me", "skill": "no such id"}),
        ("invalid_input", "send_message", to | {"args": {"a": 1}}),
        ("invalid_input", "send_message", {"text": "Hi."}),
        ("invalid_input", "send_message", {"to": "me"}),
        ("invalid_input", "send_message", to | {"files": [{"name": "a", "path": str(secret)}]}),
        (
            "invalid_input",
            "send_message",
            to | {"files": [{"name": "a", "content_base64": str(secret)}]},
        ),
        ("too_large", "send_message", to | {"text": "x" * (2**20 + 1)}),
        ("node_not_found", "send_message", to | {"to": "nobody"}),
        ("node_not_found", "get_agent_card", {"aid": "../nobody"}),
        ("task_not_found", "get_task", {"task_id": "../../nodes"}),
        ("invalid_input", "list_agents", {"limit": 101}),
        ("invalid_input", "audit", {"since": 2**70}),
    ]:
        assert (await mine.refusal(tool, **given)).endswith(f". [{reason}]"), (tool, reason)
    assert not (await client.hub.tasks(TaskFilter())).tasks


@pytest.mark.parametrize(("given", "seconds"), [(None, 30), (0, 30), (-1, 30), (5, 5), (999, 300)])
def test_a_wait_is_bounded(given, seconds):
    assert Patience(**({} if given is None else {"timeout_seconds": given})).seconds == seconds


def test_it_refuses_to_start_without_a_daemon_an_identity_or_the_right(anet):
    no_daemon = anet.refusal("mcp")
    assert str(anet.home.path) in no_daemon and "`anet up`" in no_daemon
    anet.up()
    for alias in ("one", "two"):
        anet("node", "create", alias, "--runtime", "manual")
    assert "no default identity" in anet.refusal("mcp")
    assert "[node_not_found]" in anet.refusal("--id", "three", "mcp")
    gone = {"ANET_DATA_DIR": str(anet.home.nodes / "three")}
    assert "[node_not_found]" in anet.refusal("mcp", env=gone)
    for in_a_run in ({"ANET_TOKEN": "rtok_1"}, {"ANET_RUN": "a.b.c"}):
        assert "[permission_denied]" in anet.refusal("--id", "one", "mcp", env=in_a_run)
    assert anet("--id", "one", "mcp") == ""


async def test_the_token_opens_fourteen_routes_as_its_own_node(daemon, client, me, home):
    other = await client.create_node(alias="other", runtime="manual")
    theirs = await client.hub.send(NewTask(to="other", text="For the other node."))
    assert (home.nodes / "me/mcp-token").stat().st_mode & 0o777 == 0o600
    bearer = {"Authorization": f"Bearer {stored_token(home.nodes / 'me')}"}
    paths = control_app(daemon).openapi()["paths"]
    transport = httpx.AsyncHTTPTransport(uds=str(home.socket))
    async with httpx.AsyncClient(transport=transport, base_url="http://daemon") as http:
        opened = []
        for path, method in [(p, m) for p in paths for m in paths[p]]:
            answer = await http.request(method, path, headers=bearer, json={})
            if answer.status_code != 403:
                opened.append(path)
                assert (await http.post(path, json={})).status_code == 401
        assert len(opened) == 14 and all(path.startswith("/mcp/") for path in opened)
        status = await http.post("/mcp/status", headers=bearer, params={"node": other.aid})
        assert status.json()["aid"] == me
        read = await http.post("/mcp/tasks/get", headers=bearer, json={"task_id": theirs.id})
        assert read.json()["error"] == "task_not_found"
    assert (await client.hub.connection.pool.get("/v1/tasks", headers=bearer)).status_code == 401


async def test_a_refused_token_is_tried_again_only_if_it_has_changed(me, home, monkeypatch):
    async def counting(self, request):
        shown.append(request.headers["authorization"])
        return await send(self, request)

    shown, send = [], httpx.AsyncHTTPTransport.handle_async_request
    token_file = home.nodes / "me/mcp-token"
    token_file.write_text("mtok_old")
    proxy = Proxy(home, named_folder(home, "me"))
    monkeypatch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", counting)
    for stored in ("mtok_old", "mtok_new"):
        token_file.write_text(stored)
        with pytest.raises(AnetError, match="does not know this token"):
            await proxy.call("node_status", {})
    assert shown == ["Bearer mtok_old", "Bearer mtok_old", "Bearer mtok_new"]


@pytest.mark.slow
async def test_it_outlives_its_daemon_and_a_rename(home):
    async with contextlib.AsyncExitStack() as stack:
        machine = await Machine(home, port=0).start()
        stack.push_async_callback(machine.stop)
        node = await machine.client.create_node(alias="me", runtime="manual")
        await machine.client.create_node(alias="slow", runtime="manual")
        mine = await stack.enter_async_context(anet_mcp(home, "me"))
        before = stored_token(home.nodes / "me")

        async def arrived():
            return (await machine.client.hub.tasks(TaskFilter())).tasks

        sending = asyncio.create_task(mine.refusal("send_message", to="slow", text="Hi."))
        [task] = await eventually(arrived)
        await machine.client.rename_node("me", "renamed")
        await eventually((home.nodes / "renamed").exists)
        await machine.stop()
        message_id = re.search(r"message_id '(.+)'", await sending)[1]
        assert "[daemon_not_running]" in await mine.refusal("node_status")

        await machine.start()
        assert stored_token(home.nodes / "renamed") != before
        status = await mine("node_status")
        assert (status["aid"], status["alias"]) == (node.aid, "renamed")
        assert status["hub"]["state"] == "connected"
        again = await mine(
            "send_message", to="slow", text="Hi.", message_id=message_id, return_immediately=True
        )
        assert again["id"] == task.id and again["metadata"]["anet.deduplicated"]
