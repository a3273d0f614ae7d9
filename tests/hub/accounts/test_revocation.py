"""Rights that end take their open streams with them."""

import asyncio
import json

import pytest

from tests.hub.wire import Wire, has
from tests.support.waiting import eventually


async def test_tokens_are_listed_without_their_secrets(admin, worker, network, database):
    issued = await admin.post("/api/auth/tokens", name="ci")
    assert issued["token"].startswith("atok_")
    api, node, user = tokens = (await admin.get("/api/auth/tokens"))["tokens"]
    has(api, "created_at", token_id=issued["token_id"], name="ci", scope="full", last_used_at=None)
    has(node, name="node:w", scope="network", network_id=network)
    assert has(user, scope="user", current=True)["last_used_at"]
    stored = str(tokens) + str(database.contents(database.tables()))
    assert not any(secret in stored for secret in (issued["token"], worker.token, admin.token))


async def test_revoking_a_node_s_token_closes_its_stream(admin, worker):
    token_id = (await admin.get("/api/auth/tokens"))["tokens"][0]["token_id"]
    async with worker.events() as frames, admin.events() as untouched:
        await frames.next()
        await admin.expect(200, "DELETE", f"/api/auth/tokens/{token_id}")
        assert await frames.rest() == ""
        await admin.expect(200, "DELETE", "/api/nodes/w")
        await untouched.until("node_deleted")
    await worker.expect(401, "GET", "/events/w")


@pytest.mark.parametrize("loss", ["logout", "demotion", "removal"])
async def test_streams_and_waits_end_with_their_rights(hub, admin, worker, person, network, loss):
    bob, task_id = await person("bob", "admin"), await admin.send("w")
    user_id = (await bob.get("/api/auth/me"))["user"]["user_id"]
    member = f"/api/networks/{network}/members/{user_id}"
    async with bob.stream("/v1/events") as native, bob.events() as commhub:
        waiting = asyncio.create_task(bob.request("GET", f"/v1/tasks/{task_id}/wait", seconds=60))
        await eventually(lambda: hub.services.bus.streams == 3)
        if loss == "logout":
            await bob.post("/api/auth/logout")
        else:
            await admin.expect(
                200, "PUT" if loss == "demotion" else "DELETE", member, {"role": "viewer"}
            )
        await native.rest(), await commhub.rest()
        has((await asyncio.wait_for(waiting, 30)).json(), state="queued")
    assert hub.services.bus.streams == 0


async def test_a_request_that_outlasts_its_token_is_refused(hub, admin, worker):
    issued = await admin.post("/api/auth/tokens")

    async def first_use():
        return (await admin.get("/api/auth/tokens"))["tokens"][0]["last_used_at"]

    async def slow_body():
        yield b" "
        await eventually(first_use)
        await admin.expect(200, "DELETE", f"/api/auth/tokens/{issued['token_id']}")
        yield json.dumps({"alias": "w", "task": "x"}).encode()

    headers = Wire(hub.http, issued["token"]).headers
    response = await hub.http.post("/api/task", content=slow_body(), headers=headers)
    assert response.status_code == 401 and await worker.inbox() == []


async def test_a_stream_that_begins_just_after_its_revocation_is_closed(hub, admin):
    caller = (await hub.services.authenticator.authenticate(admin.token)).within()
    await admin.post("/api/auth/logout")
    async with asyncio.timeout(30):
        assert [event.kind async for event in hub.services.events.follow(caller, None)] == ["reset"]
