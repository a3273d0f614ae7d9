"""An agent that asks before it runs the project's tests, in the Agent Client Protocol."""

import json
import subprocess
import sys
import uuid
from typing import Any

_ARGUMENTS = ["-m", "unittest", "-v"]
_COMMAND = " ".join(["python", *_ARGUMENTS])


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def run_tests(session: str) -> None:
    def update(kind: str, /, **news: object) -> None:
        about = {"sessionId": session, "update": {"sessionUpdate": kind, **news}}
        send(method="session/update", params=about)

    call: dict[str, Any] = {"toolCallId": "tests", "title": _COMMAND, "kind": "execute"}
    call["rawInput"] = {"command": _COMMAND}
    update("tool_call", **call)
    options = [{"optionId": k, "name": k, "kind": k} for k in ("allow_once", "reject_once")]
    request = {"sessionId": session, "toolCall": call, "options": options}
    send(id="may-i", method="session/request_permission", params=request)
    outcome = json.loads(sys.stdin.readline()).get("result", {}).get("outcome", {})
    answer = "You did not allow it, so the tests were not run."
    if outcome.get("optionId") == "allow_once":
        done = subprocess.run([sys.executable, *_ARGUMENTS], capture_output=True, text=True)
        status = "failed" if done.returncode else "completed"
        update("tool_call_update", toolCallId="tests", status=status)
        answer = f"The tests {'fail' if done.returncode else 'pass'}.\n\n```\n{done.stderr}```"
    update("agent_message_chunk", content={"type": "text", "text": answer})


def serve() -> None:
    while line := sys.stdin.readline():
        request = json.loads(line)
        match request.get("method"):
            case "initialize":
                send(id=request["id"], result={"protocolVersion": 1})
            case "session/new":
                send(id=request["id"], result={"sessionId": str(uuid.uuid4())})
            case "session/prompt":
                run_tests(request["params"]["sessionId"])
                send(id=request["id"], result={"stopReason": "end_turn"})


if __name__ == "__main__":
    serve()
