import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hub.protocol import limits
from hub.protocol.tasks.models import TaskFilter
from tests.hub.wire import NO_TASK, rpc

AT_ONCE = {"returnImmediately": True}


def sending(*parts, configuration=AT_ONCE, **fields):
    message = {"messageId": "m", "role": "ROLE_USER", "parts": parts} | fields
    return rpc("SendMessage", message=message, configuration=configuration)


TEXT = {"text": "hello"}
REFUSED = [
    (b"", -32700),
    (b"\xff{", -32700),
    (b'{"id": NaN}', -32700),
    (rpc("GetTask") | {"id": "\ud83d"}, -32700),
    (sending({"text": "half \ud83d"}), -32700),
    ([], -32600),
    ([rpc("GetTask")], -32600),
    (rpc("GetTask") | {"jsonrpc": "1.0"}, -32600),
    (rpc("message/send"), -32601),
    (rpc("SendMessage"), -32602),
    (rpc("SendStreamingMessage", message=7), -32602),
    (sending(), -32602),
    (sending({}), -32602),
    (sending({"text": " "}), -32602),
    (sending({"text": "x" * (limits.TEXT_BYTES + 1)}), -32602),
    (json.dumps(sending({"data": 0.5})).replace("0.5", "1e999").encode(), -32602),
    (sending(*[{"raw": "AA=="}] * 21), -32602),
    (sending({"raw": "AA==", "filename": "x" * 201}), -32602),
    (sending(TEXT, messageId=""), -32602),
    (sending(TEXT, messageId="m" * 201), -32602),
    (sending(TEXT, role="ROLE_AGENT"), -32602),
    (sending(TEXT, configuration={"historyLength": -1}), -32602),
    (rpc("ListTasks", pageSize=0), -32602),
    (rpc("ListTasks", pageToken="elsewhere"), -32602),
    (rpc("ListTasks", status=99), -32602),
    (rpc("GetTask", id=NO_TASK), -32001),
    (sending(TEXT, taskId=NO_TASK), -32001),
    (sending(TEXT, configuration={"taskPushNotificationConfig": {"url": "x"}}), -32003),
    (rpc("CreateTaskPushNotificationConfig"), -32003),
    (rpc("GetTaskPushNotificationConfig"), -32003),
    (rpc("ListTaskPushNotificationConfigs"), -32003),
    (rpc("DeleteTaskPushNotificationConfig"), -32003),
    (sending(TEXT, {"url": "file:///notes.txt"}), -32005),
    (rpc("GetExtendedAgentCard"), -32007),
]


async def test_each_refusal_has_its_code_and_leaves_nothing_behind(hub, admin, caplog):
    await hub.node("n")
    for body, code in REFUSED:
        reply = await admin.expect(200, "POST", "/a2a/n", body)
        assert reply["error"]["code"] == code, str(body)[:200]
    assert not (await hub.admin.tasks(TaskFilter())).tasks
    assert not [record for record in caplog.records if record.levelname in ("WARNING", "ERROR")]


async def test_version_one_is_assumed_and_no_other_is_served(hub, admin):
    await hub.node("n")
    assert "result" in await admin.expect(200, "POST", "/a2a/n/", rpc("ListTasks"))
    for version in ("0.3", "2.0", "soon"):
        headers = admin.headers | {"A2A-Version": version}
        reply = await hub.http.post("/a2a/n", json=rpc("ListTasks"), headers=headers)
        assert reply.json()["error"]["code"] == -32009


_NAMES = "id message messageId role parts text raw data taskId contextId pageToken status tenant"
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(_NAMES.split()), inner, max_size=3)
    ),
    max_leaves=6,
)
_METHODS = st.sampled_from(["SendMessage", "GetTask", "ListTasks", "CancelTask", "SubscribeToTask"])
_BODIES = _VALUES | st.fixed_dictionaries(
    {"jsonrpc": st.just("2.0"), "id": st.just(1) | _VALUES, "method": _METHODS, "params": _VALUES}
)


@pytest.mark.slow
async def test_no_body_is_a_fault_of_ours(hub, admin):
    await hub.node("n")
    bodies = []
    many = settings(max_examples=200, suppress_health_check=list(HealthCheck))
    many(given(_BODIES)(lambda body: bodies.append(body)))()
    for body in bodies:
        reply = await admin.expect(200, "POST", "/a2a/n", json.dumps(body).encode())
        assert reply.get("error", {}).get("code") != -32603, body
