"""What the clients of a throughput benchmark do. Each checks the answer that it gets."""

import functools
import uuid

from tests.bench.load import rpc, task_text

CLIENTS = 32


async def a2a_senders(connect, url, token="", count=CLIENTS):
    async def round_trip(line):
        parts = [{"text": task_text()}]
        message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": parts}
        answer = await line.post("/a2a/echo", rpc("SendMessage", {"message": message}))
        task = answer["result"]["task"]
        assert task["status"]["state"] == "TASK_STATE_COMPLETED", task
        assert task["artifacts"][0]["parts"] == parts, task
        assert not token or task["metadata"]["anet.receipt_verified"] == "verified", task

    return [functools.partial(round_trip, await connect(url, token)) for _ in range(count)]


async def outside_pairs(connect, url, token_for, workers_url=None, count=CLIENTS):
    """Each sender has a worker of its own, and both hold an event stream."""

    async def join(alias, url):
        token = await token_for(alias)
        pushes = await (await connect(url, token)).follow(f"/events/{alias}")
        return await connect(url, token), pushes

    async def pair(sender, worker):
        sending, replies = await join(sender, url)
        working, tasks = await join(worker, workers_url or url)

        async def round_trip():
            text = task_text()
            sent = await sending.post("/api/task", {"from": sender, "alias": worker, "task": text})
            await tasks.event("new_task")
            (task,) = (await working.call_tool("get_inbox", alias=worker))["messages"]
            assert task["content"] == text
            assert (await working.call_tool("send_reply", in_reply_to=task["id"], text=text))["ok"]
            assert (await replies.event("new_reply"))["in_reply_to"] == sent["task_id"]

        return round_trip

    batch = uuid.uuid4().hex[:4]
    return [await pair(f"sender-{batch}-{n}", f"worker-{batch}-{n}") for n in range(count)]


async def tool_callers(connect, url, token, name, **arguments):
    async def round_trip(line):
        assert (await line.call_tool(name, **arguments))["ok"]

    return [functools.partial(round_trip, await connect(url, token)) for _ in range(CLIENTS)]


def worker_tokens(line, network_id):
    """For `outside_pairs`, given a line with the operator's token."""

    async def token_for(alias):
        worker = {"network_id": network_id, "node_name": alias}
        return (await line.post("/api/auth/node-token", worker))["token"]

    return token_for
