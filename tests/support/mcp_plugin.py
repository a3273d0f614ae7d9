"""A channel plugin on the official MCP SDK. Its chat service is a folder.

Each line added to `in.jsonl` is a notification's parameters, and `out.jsonl` gets each tool call.
"""

import asyncio
import fcntl
import json
import os
import shlex
import sys
from pathlib import Path

KEY = "open-sesame-4711"
INSTRUCTIONS = "Answer with the reply tool, and pass chat_id back."


class Pigeon:
    """The far side of the plugin."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name in ("in.jsonl", "out.jsonl", "starts.jsonl"):
            (folder / name).touch()
        self.command = [sys.executable, __file__]

    def settings(self, key=KEY, **more):
        command, env = shlex.join(self.command), f"PIGEON_PASS={key}"
        return {"command": command, "workdir": str(self.folder), "env": env, **more}

    def send(self, params):
        _append(self.folder / "in.jsonl", params)

    def say(self, text, user="ada", **meta):
        sender = {"chat_id": f"with-{user}", "user": user, "user_id": f"id-{user}"}
        self.send({"content": text, "meta": sender | meta})

    @property
    def calls(self):
        return _read(self.folder / "out.jsonl")

    @property
    def starts(self):
        return _read(self.folder / "starts.jsonl")


def _append(path, value):
    with path.open("a") as file:
        file.write(json.dumps(value) + "\n")


def _read(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]


async def _serve():
    from mcp import types
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server
    from mcp.shared.message import SessionMessage

    async def list_tools(*_):
        text, texts = {"type": "string"}, {"type": "array", "items": {"type": "string"}}
        shape = {"type": "object", "properties": {"chat_id": text, "text": text, "files": texts}}
        names = ("reply", "broadcast")
        return types.ListToolsResult(
            tools=[types.Tool(name=n, description=n, input_schema=shape) for n in names]
        )

    async def call_tool(_, params):
        _append(Path("out.jsonl"), {"tool": params.name, "pid": os.getpid(), **params.arguments})
        return types.CallToolResult(content=[types.TextContent(text="flown")])

    async def relay(*_):
        with Path("in.jsonl").open() as lines:
            lines.seek(int(Path("read").read_text()) if Path("read").exists() else 0)
            while True:
                if not (line := lines.readline()):
                    await asyncio.sleep(0.01)
                    continue
                Path("read").write_text(str(lines.tell()))
                params = json.loads(line)
                if "crash" in params:
                    print(params["crash"], file=sys.stderr, flush=True)
                    os._exit(3)
                method = params.pop("method", "notifications/claude/channel")
                note = types.JSONRPCNotification(jsonrpc="2.0", method=method, params=params)
                await outgoing.send(SessionMessage(note))

    server = Server(
        "pigeon", instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )
    server.add_notification_handler("notifications/initialized", types.NotificationParams, relay)
    able = {} if "--plain" in sys.argv else {"claude/channel": {}, "claude/channel/permission": {}}
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options(None, able))


if __name__ == "__main__":
    sys.path.pop(0)  # Its neighbours have the names of libraries.
    if (given := os.environ.get("PIGEON_PASS")) != KEY:
        sys.exit(f"the pass {given} is wrong")
    with Path("lock").open("w") as lock:  # As a real one holds a port, or a login.
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _append(Path("starts.jsonl"), {"pid": os.getpid(), "env": dict(os.environ)})
        asyncio.run(_serve())
