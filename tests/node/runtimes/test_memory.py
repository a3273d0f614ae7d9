"""What a real agent's turn held is freed when it ends, with no collector."""

import pytest

from tests.node.runtimes.test_shared import PROGRAMS, streamed
from tests.support.agents import answer
from tests.support.garbage import TEXT, no_large_garbage
from tests.support.hub import send
from tests.support.model import Gate, Refuse

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("program", PROGRAMS)
async def test_a_turn_leaves_no_large_garbage(client, model, tmp_path, program):
    await client.create_node(alias="agent", **PROGRAMS[program].settings(model, tmp_path / "agent"))
    model.on("long", TEXT)
    model.on("hang", f"{TEXT} So far. ", Gate())
    model.on("refused", Refuse(400))
    with no_large_garbage():
        task = await send(client.hub, "agent", "hang")
        await streamed(client, task, "So far.")
        await client.hub.cancel(task.id)
        assert (await answer(client, "agent", f"long {TEXT}")).result == TEXT
        assert (await answer(client, "agent", f"refused {TEXT}")).state == "failed"
        assert (await answer(client, "agent", "next")).state == "completed"
