"""A run that the test plays: its node's side, and its agent's."""

import json
import uuid
from dataclasses import dataclass

from hub.protocol.approvals import Question, ToolUse
from hub.protocol.tasks.work import Claim, Outcome, new_run_token


@dataclass
class PlayedRun:
    node: object
    attempt: object
    token: str
    client: object
    """The hub, as the agent reaches it."""

    @classmethod
    async def start(cls, hub, node):
        (work,) = (await node.link.inbox(1)).assignments
        token, key = new_run_token()
        await node.link.start(Claim(attempt=work.attempt, key=key))
        return cls(node, work.attempt, token, hub.client(token))

    @property
    def id(self):
        return self.attempt.task_id

    async def rpc(self, method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return await self.client.connection.request("POST", "/mcp", request)

    async def tool(self, name, **arguments):
        reply = await self.rpc("tools/call", name=name, arguments=arguments)
        return json.loads(reply["result"]["content"][0]["text"])

    def question(self, *subjects, kind="command", detail=""):
        use = ToolUse(tool="Tool", kind=kind, subjects=subjects, detail=detail)
        return Question(id=str(uuid.uuid4()), attempt=self.attempt, use=use)

    async def ask(self, *subjects, **options):
        """The question, and the verdict if there is one at once."""
        question = self.question(*subjects, **options)
        return question, await self.node.link.ask(question)

    async def finish(self, result="done", **outcome):
        await self.node.link.finish(Outcome(attempt=self.attempt, result=result, **outcome))
