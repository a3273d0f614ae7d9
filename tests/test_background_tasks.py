"""The daemon starts its tasks through `hub.protocol.background`, so that none dies unnoticed."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
DAEMON = ("anet_tui/daemon", "channels", "hub", "node")
STARTERS = {"create_task", "ensure_future", "Thread", "Timer", "call_later", "call_at"}
TASK_GROUPS = {"group", "tasks", "self._tasks"}  # A group raises what its tasks raise.

READ = "whoever starts it awaits it, or reads its result"
ONE_SHOT = "a timer that fires once, whose crash the event loop logs"
EXCEPTIONS = {
    "anet_tui/daemon/http_connection.py": (1, ONE_SHOT),
    "channels/jobs.py": (1, READ),
    "hub/api/sse.py": (2, READ),
    "hub/client/sockets/line_socket.py": (1, ONE_SHOT),
    "hub/client/sockets/slots.py": (1, ONE_SHOT),
    "hub/support/background.py": (1, "it is the helper"),
    "hub/services/tasks/deadlock.py": (1, ONE_SHOT),
    "hub/sqlite/writer.py": (1, READ),
    "node/mcp/arrivals.py": (2, READ),
    "node/processes/threads.py": (1, READ),
    "node/worker/run.py": (1, READ),
    "node/runtimes/a2a/call.py": (1, READ),
    "node/pause/auto_pause.py": (1, "nothing that can fail comes before it sets itself again"),
}


def bare_starts(source):
    """The lines that start a task, a thread or a timer directly."""
    lines = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call):
            owner, _, name = ast.unparse(node.func).rpartition(".")
            if name in STARTERS and owner not in TASK_GROUPS:
                lines.append(node.lineno)
    return lines


def test_the_search_finds_each_way_to_start_one():
    source = """asyncio.create_task(a())
asyncio.get_running_loop().create_task(a())
ensure_future(a())
threading.Thread(target=a)
loop.call_later(1, a)
group.create_task(a())"""
    assert bare_starts(source) == [1, 2, 3, 4, 5]


def test_no_task_of_the_daemon_goes_unwatched():
    found = {}
    for file in (file for folder in DAEMON for file in (ROOT / folder).rglob("*.py")):
        name = file.relative_to(ROOT).as_posix()
        allowed, _ = EXCEPTIONS.get(name, (0, ""))
        if len(lines := bare_starts(file.read_text())) > allowed:
            found[name] = lines
    assert not found, "Use `spawn` or `Background`, or list the reason in EXCEPTIONS."
