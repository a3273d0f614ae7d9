import asyncio
import json

import pytest

from hub.protocol.errors import AnetError, Reason
from hub.protocol.reports import Usage
from tests.support.model import Cut, Finish, Gate, Raw, Refuse, ScriptedModel, StreamError
from tests.support.waiting import eventually

KEY = "sk-not-a-real-key"
SSE = "text/event-stream"


@pytest.fixture
def node(drive, model):
    return drive("openai", model="tiny", url=model.openai_url + "/", env={"OPENAI_API_KEY": KEY})


async def test_streams_and_remembers(node, model):
    gate = Gate()
    model.on("first", "你\u2028", gate, "好\r\n")
    run = asyncio.create_task(node.run("first"))
    await eventually(lambda: node.output.text == "你\u2028")
    gate.release()
    answer = await run
    assert answer == "你\u2028好\r\n"

    assert await node.run("second") == "You said: second"
    request = model.requests[-1]
    assert request.said == [("user", "first"), ("assistant", answer), ("user", "second")]
    assert request.body["model"] == "tiny"
    assert request.headers["authorization"] == f"Bearer {KEY}"


async def test_a_system_prompt_and_usage(drive, model):
    node = drive("openai", model="tiny", url=model.openai_url, system_prompt="Be brief.")
    await node.run()
    assert model.requests[0].body["messages"][0] == {"role": "system", "content": "Be brief."}
    assert node.meter.usage == Usage(input_tokens=10, output_tokens=5)


async def test_the_daemons_key_is_not_sent(drive, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    await drive("openai", model="tiny", url=model.openai_url).run()
    assert "authorization" not in model.requests[0].headers


async def test_only_a_remote_endpoint_goes_through_the_proxy(drive, model):
    with ScriptedModel() as proxy:
        env = {"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}
        await drive("openai", model="m", url=model.openai_url, env=env).run("near")
        await drive("openai", model="m", url="http://model.invalid/v1", env=env).run("far")
    assert [request.prompt for request in model.requests] == ["near"]
    assert [request.prompt for request in proxy.requests] == ["far"]


@pytest.mark.parametrize(
    ("parts", "cause", "partial"),
    [
        ([Refuse(403, f"bad key {KEY}")], '403, "bad key [OPENAI_API_KEY]"; check OPENAI', ""),
        ([Raw("<p>" * 9999, "text/html", 502)], "502", ""),
        ([Raw("", status=500)], "Internal Server Error", ""),
        (["half", StreamError("out of memory")], "out of memory", "half"),
        ([Raw("event: error\ndata: overloaded\n\n", SSE)], "overloaded", ""),
        ([Raw('{"error": "no such model"}')], "no such model", ""),
        (["half", Cut()], "before the answer was complete", "half"),
        (["half", Finish("length")], "token limit", "half"),
        ([" \n"], "empty answer", " \n"),
    ],
)
async def test_a_failure_names_its_cause_and_is_forgotten(node, model, parts, cause, partial):
    model.on("go", *parts)
    message = await node.failure()
    assert cause in message
    assert KEY not in message
    assert node.output.text == partial
    assert node.conversation.exchanges == []


async def test_a_server_may_ignore_streaming(node, model):
    model.on("go", Raw(json.dumps({"choices": [{"message": {"content": "whole"}}]})))
    assert await node.run() == node.output.text == "whole"


@pytest.mark.parametrize("reply", [Raw("<h1>Hello</h1>", "text/html"), Raw("data: [1\n\n", SSE)])
async def test_something_that_is_no_model(node, model, reply):
    model.on("go", reply)
    assert "no chat completion" in await node.failure(reason=Reason.INVALID_OUTPUT)


@pytest.mark.parametrize("content_type", [SSE, "text/plain"])
async def test_an_endless_line_is_refused(node, model, content_type):
    model.on("go", Raw("x" * 34_000_000, content_type))
    await node.failure(reason=Reason.RESULT_TOO_LARGE)


async def test_a_dead_endpoint_is_named_without_its_password(drive):
    with ScriptedModel() as gone:
        url = gone.openai_url
    node = drive("openai", model="m", url=url.replace("//", "//me:hunter2@") + "?key=hunter2")
    message = await node.failure()
    assert message.startswith(f"{url} cannot be reached")
    assert "hunter2" not in message


async def test_cancel_leaves_no_half_answer_in_the_history(node, model):
    model.on("go", "half", Gate())
    run = asyncio.create_task(node.run())
    await eventually(lambda: node.output.text)
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert node.conversation.exchanges == []


@pytest.mark.parametrize(
    "settings",
    [
        {"model": None},
        {"url": "localhost:1"},
        {"url": "http://127.0.0.1:99999"},
        {"url": "http://[::"},
        {"env": {"OPENAI_API_KEY": "two\nlines"}},
    ],
)
async def test_a_bad_config_is_refused(drive, settings):
    with pytest.raises(AnetError) as caught:
        drive("openai", **{"model": "m", **settings})
    assert caught.value.reason == Reason.BAD_CONFIG
