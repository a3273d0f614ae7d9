"""The MCP door: the official client, and the shapes of request that CommHub's clients send."""

import contextlib
import json

import httpx2
import jsonschema
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_PROTOCOL_VERSION

from hub.api.commhub.mcp_endpoint import HANDSHAKE_VERSIONS
from hub.protocol import limits
from tests.hub.wire import has, rpc

REQUIRED = {
    "report_status": {"resume_id", "alias", "status"},
    "report_completion": {"alias", "task", "result"},
    "get_inbox": {"alias"},
    "ack_inbox": {"alias", "message_id"},
    "send_task": {"alias", "task"},
    "send_message": {"alias", "message"},
    "send_reply": {"text"},
    "send_ack": {"task_id"},
    "retry_task": {"task_id"},
    "cancel_task": {"task_id"},
    "reassign_task": {"task_id", "new_alias"},
    "get_task": {"task_id"},
    "list_tasks": set(),
    "get_all_status": set(),
    "get_session_status": {"alias"},
    "broadcast": {"message"},
    "get_completions": set(),
}
STATUS = rpc("tools/call", name="get_all_status", arguments={})


@contextlib.asynccontextmanager
async def official_client(hub, wire, mode="auto", **headers):
    async with httpx2.AsyncClient(headers=wire.headers | headers, trust_env=False) as http:
        transport = streamable_http_client(f"{hub.url}/mcp", http_client=http)
        async with Client(transport, mode=mode) as client:
            yield client


@pytest.mark.parametrize("host", ["localhost", "hub.example"])
@pytest.mark.parametrize(
    ("mode", "version"),
    [("auto", LATEST_PROTOCOL_VERSION), ("legacy", HANDSHAKE_PROTOCOL_VERSIONS[-1])],
)
async def test_the_official_client_sends_a_task(hub, admin, worker, mode, version, host):
    async with official_client(hub, admin, mode, Host=host) as client:
        assert (client.protocol_version, client.server_info.name) == (version, "commhub")
        assert len((await client.list_tools()).tools) == 17
        sent = await client.call_tool("send_task", {"alias": "w", "task": "héllo"})
        refused = await client.call_tool("send_task", {"alias": "nobody", "task": "x"})
        with pytest.raises(MCPError) as caught:
            await client.call_tool("send_task", {"alias": "w"})
    has((await worker.inbox())[0], id=json.loads(sent.content[0].text)["task_id"], content="héllo")
    assert not refused.is_error and json.loads(refused.content[0].text)["ok"] is False
    assert caught.value.code == -32602


async def test_every_tool_is_described_for_a_model(hub, admin):
    async with official_client(hub, admin) as client:
        tools = (await client.list_tools()).tools
    assert {t.name: set(t.input_schema.get("required", [])) for t in tools} == REQUIRED
    for tool in tools:
        hints = tool.annotations.model_dump(exclude={"title"})
        assert len(hints) == 4 and None not in hints.values()
        assert hints["read_only_hint"] == tool.name.startswith(("get_", "list_"))
        assert len(tool.description) > 40
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        text = json.dumps(tool.input_schema)
        assert not [w for w in ("$ref", "$defs", "anyOf", '"title"', "null") if w in text], text


@pytest.mark.parametrize("version", HANDSHAKE_PROTOCOL_VERSIONS)
async def test_each_older_handshake_is_answered_in_its_own_version(admin, version):
    me = {"name": "test", "version": "1"}
    hello = rpc("initialize", protocolVersion=version, capabilities={}, clientInfo=me)
    response = await admin.request("POST", "/mcp", hello)
    has(response.json()["result"], protocolVersion=version)
    assert "mcp-session-id" not in response.headers
    ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    await admin.expect(202, "POST", "/mcp", ready)
    headers = admin.headers | {"MCP-Protocol-Version": version}
    assert "result" in (await admin.http.post("/mcp", json=STATUS, headers=headers)).json()


@pytest.mark.parametrize("accept", [None, "*/*", "application/json"])
async def test_a_bare_call_is_answered_as_json(admin, accept):
    request = admin.http.build_request(
        "POST", "/mcp", content=json.dumps(STATUS), params={"token": admin.token}
    )
    del request.headers["accept"]
    request.headers.update({"accept": accept} if accept else {})
    response = await admin.http.send(request)
    assert response.headers["content-type"] == "application/json"
    has(json.loads(response.json()["result"]["content"][0]["text"]), ok=True)


@pytest.mark.parametrize("accept", ["text/event-stream", "application/json, text/event-stream"])
async def test_an_event_stream_holds_the_answer_on_one_line(admin, worker, accept):
    text = "a\nb\r\nc\u2028d\u2029e"
    call = rpc("tools/call", name="get_task", arguments={"task_id": await admin.send("w", text)})
    response = await admin.http.post("/mcp", json=call, headers=admin.headers | {"Accept": accept})
    assert response.headers["content-type"] == "text/event-stream"
    (line,) = [line for line in response.text.splitlines() if line.startswith("data: ")]
    answer = json.loads(json.loads(line[6:])["result"]["content"][0]["text"])
    assert answer["task"]["content"] == text and response.text.endswith("\n\n")


async def test_unknown_arguments_are_dropped(admin, worker):
    await admin.send("w", colour="blue", origin_user_id="u_1")
    assert len(await worker.inbox()) == 1


async def test_arguments_outside_the_schema_are_invalid_params(admin, worker):
    task, report = {"alias": "w", "task": "x"}, {"alias": "w", "resume_id": "r", "status": "idle"}
    for name, arguments in [
        ("no_such_tool", {}),
        ("send_task", task | {"task": ""}),
        ("send_task", task | {"task": "x" * (limits.TEXT_BYTES + 1)}),
        ("send_task", task | {"alias": "x" * 201}),
        ("send_task", task | {"priority": "urgent"}),
        ("send_task", task | {"ttl_seconds": 86_401}),
        ("get_inbox", {"alias": "w", "limit": 101}),
        ("report_status", report | {"status": "asleep"}),
        ("report_status", report | {"progress": 101}),
        ("report_completion", task | {"result": "x", "artifacts": ["a"] * 51}),
        ("send_reply", {"text": "", "in_reply_to": "x"}),
        ("get_completions", {"since": "yesterday"}),
    ]:
        has((await worker.rpc(name, **arguments))["error"], "message", code=-32602)
    assert (await admin.ok("list_tasks"))["count"] == 0


async def test_only_post_is_served_and_only_with_a_token(admin, nobody):
    has(await nobody.expect(401, "POST", "/mcp", STATUS), ok=False, error="unauthorized")
    for method in ("GET", "DELETE"):
        await admin.expect(405, method, "/mcp")


def test_plain_calls_cover_the_versions_that_the_sdk_gives_a_handshake():
    assert set(HANDSHAKE_VERSIONS) == set(HANDSHAKE_PROTOCOL_VERSIONS)
