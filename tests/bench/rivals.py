"""The servers that the hub is measured against, each in a process of its own."""

import asyncio
import contextlib
import json
import logging
import os
import socket
import subprocess
import sys
import tempfile
import uuid
from collections import defaultdict
from pathlib import Path

import uvicorn
import uvloop
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from hub.sqlite.database import Database


@contextlib.asynccontextmanager
async def peer(folder):
    """a2a-sdk's own server and SQLite task store, with an agent that echoes."""
    os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"  # As in the hub.
    from a2a import types
    from a2a.helpers import new_task_from_user_message, new_text_part
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_jsonrpc_routes
    from a2a.server.tasks import DatabaseTaskStore, TaskUpdater
    from sqlalchemy import event
    from sqlalchemy.ext.asyncio import create_async_engine

    class Echo(AgentExecutor):
        async def execute(self, context, event_queue):
            task = new_task_from_user_message(context.message)
            await event_queue.enqueue_event(task)
            updater = TaskUpdater(event_queue, task.id, task.context_id)
            await updater.start_work()
            await updater.add_artifact([new_text_part(context.get_user_input())])
            await updater.complete()

        async def cancel(self, context, event_queue):
            await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    engine = create_async_engine(f"sqlite+aiosqlite:///{folder}/a.db", connect_args={"timeout": 60})

    @event.listens_for(engine.sync_engine, "connect")
    def make_durable(connection, _):
        for setting in ("journal_mode = WAL", "synchronous = FULL"):
            connection.cursor().execute(f"PRAGMA {setting}")

    store = DatabaseTaskStore(engine)
    await store.initialize()
    logging.getLogger("a2a").setLevel(logging.ERROR)  # It finds the card, which nobody reads, bare.
    handler = DefaultRequestHandler(Echo(), store, types.AgentCard(name="echo"))
    yield Starlette(routes=create_jsonrpc_routes(handler, "/a2a/echo"))


_FLOOR_TABLES = """
    CREATE TABLE tasks (id TEXT PRIMARY KEY, sender TEXT, node TEXT, text TEXT, result TEXT);
    CREATE INDEX open_tasks ON tasks (node) WHERE result IS NULL"""


@contextlib.asynccontextmanager
async def floor(folder):
    """The requests of an outside worker, with the hub's grouped commits and no rule at all."""
    pushes = defaultdict(asyncio.Queue)

    async def send(request):
        given, task_id = await request.json(), str(uuid.uuid4())
        row = {"id": task_id, "sender": given["from"], "node": given["alias"]}
        async with db.write() as tx:
            await tx.insert("tasks", row | {"text": given["task"]})
        pushes[given["alias"]].put_nowait({"type": "new_task"})
        return JSONResponse({"ok": True, "task_id": task_id})

    async def get_inbox(alias):
        waiting = "SELECT id, text AS content FROM tasks WHERE node = :alias AND result IS NULL"
        return {"ok": True, "messages": await db.all(waiting, alias=alias)}

    async def send_reply(in_reply_to, text):
        async with db.write() as tx:
            ending = "UPDATE tasks SET result = :text WHERE id = :id RETURNING sender"
            task = await tx.one(ending, text=text, id=in_reply_to)
        pushes[task["sender"]].put_nowait({"type": "new_reply", "in_reply_to": in_reply_to})
        return {"ok": True}

    async def call_tool(request):
        call = (await request.json())["params"]
        tool = {"get_inbox": get_inbox, "send_reply": send_reply}[call["name"]]
        content = [{"type": "text", "text": json.dumps(await tool(**call["arguments"]))}]
        return JSONResponse({"jsonrpc": "2.0", "id": 1, "result": {"content": content}})

    async def follow(request):
        async def frames():
            push = {"type": "connected"}
            while True:
                yield f"data: {json.dumps(push)}\n\n"
                push = await pushes[request.path_params["alias"]].get()

        return StreamingResponse(frames(), media_type="text/event-stream")

    async with Database.open(folder / "floor.db", [_FLOOR_TABLES], readers=0) as db:
        yield Starlette(
            routes=[
                Route("/api/task", send, methods=["POST"]),
                Route("/mcp", call_tool, methods=["POST"]),
                Route("/events/{alias}", follow),
            ]
        )


@contextlib.asynccontextmanager
async def bare_tool(folder):
    """One tool that echoes, on the same SDK and with the same transport settings as the hub."""
    from mcp import types
    from mcp.server.lowlevel import Server
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    async def echo(context, params):
        return types.CallToolResult(content=[types.TextContent(text=json.dumps(params.arguments))])

    server = Server("bare", on_call_tool=echo, get_tool_input_schema=lambda name: None)
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    async with manager.run():
        yield manager.asgi_app


@contextlib.contextmanager
def running(rival):
    """Its address and its pid."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", __name__, rival.__name__, folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield f"http://127.0.0.1:{int(process.stdout.readline())}", process.pid
            finally:
                process.kill()


async def _serve(rival, folder):
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    async with rival(folder) as app:
        print(listener.getsockname()[1], flush=True)
        quiet = {"access_log": False, "log_level": "error", "timeout_keep_alive": 600}
        config = uvicorn.Config(app, lifespan="off", interface="asgi3", **quiet)
        await uvicorn.Server(config).serve([listener])


if __name__ == "__main__":
    uvloop.run(_serve(globals()[sys.argv[1]], Path(sys.argv[2])))
