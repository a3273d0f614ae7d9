import asyncio
import errno
import json
import socket

import pytest

from hub.protocol.base import build
from hub.protocol.identity.cards import signed_prices, verify_card
from hub.protocol.identity.receipts import verify_result
from hub.protocol.identity.signing import Keys
from node import home_files
from node.control.models import SkillChange
from node.skills.definition import Skill
from tests.support.agents import GATED, ended, runs
from tests.support.hub import refused
from tests.support.payments import offer, skill_task
from tests.support.waiting import eventually


@pytest.fixture
async def call(client):
    await client.create_node(alias="seller", runtime="manual")

    async def call(**args):
        return await ended(client, await client.hub.send(skill_task("seller", **args)))

    return call


async def test_a_skill_is_on_the_signed_card_at_once_and_gone_when_removed(client, call):
    await offer(client, "seller", command=["cat"], description="回声", tags=["text"])
    await offer(client, "seller", "dear", command=["cat"], price=2**60)
    await offer(client, "seller", "hidden", command=["cat"], allow_only=True)
    entry = await client.hub.entry("seller")
    verify_card(entry.card, Keys(entry.key_log))
    assert signed_prices(entry.card) == {"work": 0, "dear": 2**60}
    task = await call(word="字")
    assert (json.loads(task.result), task.effect_status) == ({"word": "字"}, "OK")
    assert verify_result(task).status == "verified"
    await client.daemon.market.change_skill("seller", SkillChange(id="work", skill=None))
    assert (await call()).reason == "capability_not_served"


async def test_a_passing_lack_of_open_files_withdraws_no_skill(client, daemon, call, monkeypatch):
    def no_descriptors(path):
        raise OSError(errno.EMFILE, "Too many open files")

    await offer(client, "seller", command=["cat"])
    with monkeypatch.context() as patch:
        patch.setattr(home_files, "_content", no_descriptors)
        await daemon.fleet.running("seller").profile.publish_soon()
    assert (await call()).state == "completed"


@pytest.mark.parametrize(
    ("skill", "state", "effect"),
    [
        ({"command": ["echo", '{"status": "UNVERIFIED"}']}, "completed", "UNVERIFIED"),
        ({"command": ["false"]}, "failed", "FAILED"),
        ({"command": ["echo", "[1]"]}, "failed", "FAILED"),
        ({"command": ["echo", '{"x": NaN}']}, "failed", "FAILED"),
        ({"command": ["yes"]}, "failed", "FAILED"),
        ({"command": ["tail", "-f", "/dev/null"], "timeout": 0.2}, "failed", "UNVERIFIED"),
        ({"command": ["/no/such/program"]}, "rejected", "UNAVAILABLE"),
        ({"command": ["cat"], "args_schema": {"required": ["x"]}}, "rejected", "UNAVAILABLE"),
        ({"command": ["cat"], "args_schema": {"$ref": "other.json"}}, "rejected", "UNAVAILABLE"),
        ({"command": ["cat"], "args_schema": {"$ref": "#"}}, "rejected", "UNAVAILABLE"),
    ],
)
async def test_the_effect_status_is_honest(client, call, skill, state, effect):
    await offer(client, "seller", **skill)
    task = await call()
    assert (task.state, task.effect_status, task.partial_output) == (state, effect, None)


async def test_a_call_that_was_cut_is_unverified_and_not_made_again(client, call, project):
    await offer(client, "seller", command=GATED)
    calling = asyncio.create_task(call())
    await eventually(lambda: runs(project))
    await client.control_node("seller", "restart")
    assert (await calling).effect_status == "UNVERIFIED" and len(runs(project)) == 1


@pytest.mark.parametrize(
    ("reply", "effect"),
    [
        (b'HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n{"a": 1}', "OK"),
        (b"HTTP/1.1 500 Oops\r\nContent-Length: 2\r\n\r\n{}", "FAILED"),
        (b"HTTP/1.1 302 Found\r\nLocation: /\r\nContent-Length: 0\r\n\r\n", "FAILED"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n{", "UNVERIFIED"),
        (b"", "UNVERIFIED"),
    ],
)
async def test_a_local_service_is_called_once(client, call, reply, effect):
    requests = []

    async def serve(reader, writer):
        requests.append(await reader.readuntil(b'{"n":1}'))
        writer.write(reply)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        await offer(
            client, "seller", url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/x"
        )
        assert (await call(n=1)).effect_status == effect and len(requests) == 1


async def test_a_service_that_is_down_surely_did_not_run(client, call, tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        for url in (f"http://127.0.0.1:{unheard.getsockname()[1]}", "unix:///no/such/socket"):
            await offer(client, "seller", url=url)
            assert (await call()).effect_status == "UNAVAILABLE"


async def test_a_skill_that_would_not_fit_the_card_changes_nothing(client, call):
    with refused("too_large"):
        await offer(client, "seller", command=["cat"], args_schema={"title": "x" * 70_000})
    assert await client.daemon.market.skills("seller") == {}


@pytest.mark.parametrize(
    "skill",
    [
        {},
        {"url": "http://127.0.0.1:99999"},
        {"command": ["cat"], "args_schema": {"type": "nothing"}},
        {"command": ["cat"], "args_schema": {"$schema": []}},
    ],
)
def test_a_skill_that_could_never_be_called_is_refused(skill):
    with refused("invalid_input"):
        build(Skill, **skill)


async def test_why_a_skill_failed_is_for_its_owner_alone(client, call):
    await offer(client, "seller", command=["sh", "-c", "echo /private/hunter2 >&2; exit 1"])
    task = await call()
    assert task.effect_status == "FAILED" and "hunter2" not in task.model_dump_json()
    assert "hunter2" in await client.daemon.node_logs("seller", 20)
