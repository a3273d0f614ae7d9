"""Each field of each route and tool, given what no client should send."""

import json

import pytest

from hub.protocol import limits
from tests.hub.access.scene import request_for, routes, tools
from tests.hub.wire import has, rpc

NASTY = [
    "\ud800",
    "a\0b",
    10**40,
    float("nan"),
    [{}],
    "0001-01-01T00:00:00",
    "9999-12-31T23:59-23:59",
]
# These would wait for ever, or take away what the later calls need.
LEFT_OUT = ("/events", "/signals", "/logout", "DELETE ")


def fields_of(document, name):
    method, path = name.split()
    operation = document["paths"][path][method.lower()]
    names = [parameter["name"] for parameter in operation.get("parameters", [])]
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    schema = body.get("schema", {})
    if reference := schema.get("anyOf", [schema])[0].get("$ref"):
        names += document["components"]["schemas"][reference.rpartition("/")[2]]["properties"]
    return names


async def try_each_field(hub, scene, name, call, fields):
    # The scene has no credit and no quote, so the ledger's routes let nobody in.
    let_in = call.let_in or {"hub_admin" if "grants" in name else "node"}
    actor = next(a for a in ("node", "alice", "owner", "hub_admin") if a in let_in)
    faults = []
    for field in fields:
        for value in NASTY:
            hub.clock.seconds += 7 * name.startswith("POST /api/auth/")
            given = {"network_id": scene.network} | call.given | {field: value}
            response = await hub.http.send(request_for(scene.actors[actor], name, given))
            error = response.json().get("error", {}) if " " not in name else {}
            if response.status_code >= 500 or (error and error["code"] not in (-32602, -32700)):
                faults.append((name, field, value, response.text))
    return faults


@pytest.mark.slow
async def test_no_value_of_any_field_breaks_a_route(hub, admin, scene):
    document, faults = await admin.get("/openapi.json"), []
    for name, call in routes(scene).items():
        if not any(part in name for part in LEFT_OUT):
            faults += await try_each_field(hub, scene, name, call, fields_of(document, name))
    assert faults == []
    await scene.actors["alice"].get("/api/tasks")


@pytest.mark.slow
async def test_no_value_of_any_argument_breaks_a_tool(hub, admin, scene):
    calls, faults = tools(scene), []
    for tool in (await admin.expect(200, "POST", "/mcp", rpc("tools/list")))["result"]["tools"]:
        name, fields = tool["name"], tool["inputSchema"]["properties"]
        faults += await try_each_field(hub, scene, name, calls[name], fields)
    assert faults == []
    await scene.actors["node"].inbox(limit=100)
    await scene.actors["alice"].get("/api/status")


@pytest.mark.parametrize("path", ["/mcp", "/api/task", "/api/auth/login"])
async def test_a_body_that_is_no_request_is_a_400(admin, path):
    for body in (b"", b"{", b"\xff\xfe\xfd", b"null", b"[]", b'"x"', b"9" * 5_000, b"[" * 999):
        await admin.expect(400, "POST", path, body)


async def test_output_that_no_viewer_could_be_sent_is_refused(worker):
    await worker.expect(400, "POST", "/v1/node/answers/r", {"chunks": [{"text": "\ud800"}]})


async def test_an_oversize_body_is_refused_by_name(admin, nobody):
    login = json.dumps({"username": "x", "password": "x" * 70_000}).encode()
    has(await nobody.expect(413, "POST", "/api/auth/login", login), error="too_large")
    task = {"alias": "w", "task": "x" * (limits.TEXT_BYTES + 1)}
    assert "1 MiB" in (await admin.expect(413, "POST", "/api/task", task))["message"]


async def test_a_bad_token_gets_the_name_that_its_route_uses(nobody):
    for token in ("utok_wrong", "\0", "é" * 999):
        has(await nobody.expect(401, "GET", "/api/status", token=token), error="unauthorized")
        has(await nobody.expect(401, "GET", "/api/auth/me", token=token), error="invalid token")
