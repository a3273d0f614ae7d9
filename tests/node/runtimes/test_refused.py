"""What is left of a request that the provider has refused, with the real programs."""

import json

import pytest

from tests.node.pause.test_auto_pause import notice_for
from tests.node.runtimes.test_shared import PROGRAMS
from tests.support.agents import ended
from tests.support.hub import send
from tests.support.model import Refuse

pytestmark = pytest.mark.slow


@pytest.mark.timeout(180)  # opencode starts four times.
@pytest.mark.parametrize("program", PROGRAMS)
async def test_refused_tries_do_not_fill_a_new_conversation(client, model, tmp_path, program):
    settings = PROGRAMS[program].settings(model, tmp_path / "agent-home")
    await client.create_node(alias="agent", **settings)

    async def once_refused(text, **options):
        model.on(text, Refuse(401, "no such key"))
        task = await send(client.hub, "agent", text, **options)
        await notice_for(client, "agent")
        model.on(text, "Done.")
        await client.hub.resume("agent")
        assert (await ended(client, task)).result == "Done."
        return task

    task = await once_refused("A-long-diff")
    assert json.dumps(model.requests[-1].messages).count("A-long-diff") == 1
    await once_refused("A-follow-up", continues=task.id)
    assert ("user", "A-long-diff") in model.requests[-1].said
