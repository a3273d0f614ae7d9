"""Every route and tool, as every kind of caller."""

import asyncio
import contextlib
import json

import pytest

from tests.hub.access.scene import (
    EVERYONE,
    INSIDERS,
    OUTSIDERS,
    READERS,
    SECRET,
    request_for,
    routes,
    tools,
)
from tests.hub.wire import rpc

DENIALS = {
    *("unauthorized", "permission_denied", "network_denied", "node_token_required"),
    *("identity_mismatch", "not_found", "task_not_found"),
}


async def attempt(wire, name, given, network):
    """The status, the reason if it was refused, and the text of the answer."""
    response = await wire.http.send(request_for(wire, name, given, network), stream=True)
    text = ""
    async with contextlib.aclosing(response):
        async for piece in response.aiter_text():
            text += piece
            if any(f':"{opened}"' in text.replace(" ", "") for opened in ("ready", "connected")):
                break
    body = json.loads(text) if "json" in response.headers.get("content-type", "") and text else {}
    if " " not in name and response.is_success:
        body = json.loads(body["result"]["content"][0]["text"])
    refused = isinstance(body, dict) and body.get("ok") is False
    return response.status_code, body.get("reason", body["error"]) if refused else None, text


def rows(database):
    # When a token was last used is noted whatever it was used for.
    tokens = database.select("SELECT id, hash, name, node_id FROM tokens ORDER BY id")
    return tokens, database.contents([name for name in database.tables() if name != "tokens"])


@pytest.fixture
async def calls(hub, scene):
    await hub.services.search.index_backlog()  # Or it would change rows in mid-test.
    return tools(scene) | routes(scene)


async def test_every_route_and_tool_has_an_expectation(admin, scene):
    paths = (await admin.get("/openapi.json"))["paths"]
    assert {f"{verb.upper()} {path}" for path in paths for verb in paths[path]} == {*routes(scene)}
    listed = (await admin.expect(200, "POST", "/mcp", rpc("tools/list")))["result"]["tools"]
    assert {tool["name"] for tool in listed} == {*tools(scene)}
    assert scene.actors.keys() == EVERYONE


async def test_all_others_are_refused_and_change_nothing(scene, calls, database):
    before = rows(database)
    for name, call in calls.items():
        for actor in sorted(EVERYONE - call.let_in):
            wire = scene.actors[actor]
            status, reason, text = await attempt(wire, name, call.given, scene.network)
            assert reason in DENIALS and SECRET not in text, (name, actor, text)
            if " " in name or actor == "nobody":
                assert status in ((401,) if actor == "nobody" else (403, 404)), (name, actor)
        assert rows(database) == before, name


@pytest.mark.slow
async def test_those_let_in_succeed_and_only_readers_see_content(hub, scene, calls, database):
    showing = set()
    database.save()
    for name, call in calls.items():
        for actor in sorted(call.let_in):
            hub.clock.seconds += 7 * (name == "POST /api/auth/login")
            wire = scene.actors[actor]
            status, reason, text = await attempt(wire, name, call.given, scene.network)
            assert status == call.status if call.status else reason is None, (name, actor, text)
            assert actor in READERS or SECRET not in text, (name, actor, text)
            showing |= {name} if SECRET in text else set()
            if not name.startswith(("GET", "get_", "list_")):
                await asyncio.to_thread(database.restore)
                hub.services.authenticator.forget()
    assert {"get_all_status", "GET /v1/events", "GET /api/task_events"} <= showing
    assert "GET /api/audit-log" not in showing


async def test_outsiders_who_name_no_network_see_nothing_of_this_one(scene, calls):
    for name, call in calls.items():
        if name.startswith(("GET", "get_", "list_")) and name != "GET /v1/events":
            for actor in sorted(OUTSIDERS):
                _, _, text = await attempt(scene.actors[actor], name, call.given, None)
                audit = (actor, name) == ("hub_admin", "GET /api/audit-log")
                assert SECRET not in text and (audit or scene.network not in text), (name, actor)


async def test_a_search_matches_only_what_the_searcher_may_read(scene):
    for actor in INSIDERS:
        for kind in ("tasks", "messages"):
            found = (await scene.actors[actor].get(f"/v1/{kind}", search=SECRET))[kind]
            assert bool(found) == (actor in READERS), (actor, kind)
            assert actor != "node" or scene.held not in [row["id"] for row in found]


async def test_the_owner_may_open_content_to_members_but_not_to_nodes(scene):
    path = f"/api/networks/{scene.network}"
    await scene.actors["owner"].expect(200, "PUT", path, {"open_content": True})
    assert SECRET in str(await scene.actors["viewer"].task(scene.replied))
    assert SECRET not in str(await scene.actors["sibling"].get("/api/status"))
    await scene.actors["owner"].expect(200, "PUT", path, {"open_content": False})
    assert (await scene.actors["viewer"].task(scene.replied))["content"] is None
