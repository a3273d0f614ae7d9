"""The runtime that forwards tasks to an agent at an `agent://` address."""

import contextlib
import os
from pathlib import Path

from hub.protocol.agent_url.address import SECRET_VARIABLE, TOKEN_VARIABLE, AgentAddress
from hub.protocol.errors import AnetError, Reason
from hub.protocol.reports import Usage
from hub.protocol.tasks.models import Step
from node.config.models import NodeConfig
from node.gateway.client.keyring import Keyring
from node.gateway.client.remote import Remote, SessionGone
from node.gateway.client.returned_files import save_files
from node.home import Home
from node.runtimes.base import FILES_IN, FILES_OUT, Turn


class AgentUrl:
    def __init__(self, config: NodeConfig) -> None:
        self._address = AgentAddress.parse(config.url or "")
        self._token = config.variables.get(TOKEN_VARIABLE, "").strip()
        self._secret = config.variables.get(SECRET_VARIABLE)

    async def run(self, turn: Turn) -> str:
        if os.path.exists(turn.env[FILES_IN]):  # noqa: PTH110
            raise AnetError(
                Reason.BACKEND_FAILED,
                "An agent:// address takes no files; send their text.",
                at_fault="task",
            )
        known = Keyring(Home(Path(turn.env["ANET_HOME"]))).lookup(self._address)
        held = Step(id="held", title="Waiting for the agent's owner to approve", status="running")
        was_held = False

        def on_held() -> None:
            nonlocal was_held
            was_held = True
            turn.output.step(held)

        async with contextlib.AsyncExitStack() as stack:
            try:
                opening = Remote.open(self._address, known.key_id, self._secret)
                remote = await stack.enter_async_context(opening)
                await remote.sign_in(self._token or known.token)
            except AnetError as error:  # The prompt has not left, so it can be tried again.
                raise AnetError(error.reason, error.message, at_fault="node") from None
            session = await turn.conversation.agent_id()
            trail = turn.trail.through(turn.hub_tools.token)
            try:
                answer = await remote.prompt(
                    turn.text, turn.output.write, on_held, session, trail=trail
                )
            except SessionGone:
                session = None
                raise AnetError(
                    Reason.BACKEND_FAILED,
                    f"{self._address.gateway} no longer has this conversation; "
                    "retry the task to go on without the earlier turns.",
                ) from None
            finally:  # A turn that failed or was cut short can be continued too.
                await turn.conversation.save_agent_id(remote.session_id or session)
        if was_held:
            turn.output.step(held.model_copy(update={"status": "done"}))
        turn.meter.add(Usage(cost=answer.cost_usd))
        save_files(answer.files, Path(turn.env[FILES_OUT]))
        return answer.response or ""
