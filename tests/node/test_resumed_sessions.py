"""Whose task may join a conversation that its owner began outside anet."""

import asyncio
import subprocess
import uuid
from dataclasses import replace

import pytest

from hub.client.hub_client import HubClient
from hub.protocol.accounts.models import NewSendToken
from hub.protocol.schedules import NewSchedule
from hub.protocol.tasks.models import NewTask
from tests.support.agents import answer, ended
from tests.support.claude import CLAUDE, CLI
from tests.support.model import ScriptedModel
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

SECRET = "The word is plum."


async def test_neither_a_ci_job_nor_a_schedule_joins_it(client, project, tmp_path):
    with ScriptedModel() as model:
        settings, began = CLI.settings(model, tmp_path / "agent-home"), str(uuid.uuid4())
        outside = [CLAUDE, "-p", f"--session-id={began}", SECRET]
        await asyncio.to_thread(
            subprocess.run, outside, env=settings["env"], cwd=project, input=b"", check=True
        )
        node = await client.create_node(alias="agent", workdir=project, resume=began, **settings)

        def knew(question):
            request = next(r for r in model.requests if r.prompt.endswith(question))
            return ("user", SECRET) in request.said

        sender = NewSendToken(name="ci", network_id=node.network_id, node="agent")
        _, token = await client.hub.accounts.create_send_token(sender)
        ci = HubClient(replace(client.hub.connection, token=token))
        await ended(client, await ci.send(NewTask(to="agent", text="From CI.")))
        assert not knew("From CI.")

        schedule = await client.hub.add_schedule(NewSchedule(to="agent", text="On time.", every=1))
        await eventually(lambda: model.requests[-1].prompt.endswith("On time."))
        await client.hub.remove_schedule(schedule.id)
        assert not knew("On time.")

        await answer(client, "agent", "In person.")
        assert knew("In person.")
