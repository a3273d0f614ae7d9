import asyncio

from hypothesis import given
from hypothesis import strategies as st

from hub.protocol import limits
from hub.protocol.tasks.models import Step
from node.worker.live_output import LiveOutput


class NoSpool:
    def append(self, data):
        pass


def step(number, status="done"):
    return Step(id=str(number), title="tool", status=status)


def flatten(pieces):
    return "".join(piece if isinstance(piece, str) else f"<{piece.id}>" for piece in pieces)


texts = st.builds(lambda text, times: text * times, st.text("a字😀"), st.sampled_from([1, 30_000]))


@given(st.lists(texts | st.integers(0, 9).map(step), max_size=6))
def test_a_late_viewer_gets_text_and_steps_in_the_order_written(pieces):
    async def replay():
        output = LiveOutput(NoSpool())
        for piece in pieces:
            output.write(piece[:100_000]) if isinstance(piece, str) else output.step(piece)
        output.close()
        return [chunk.step or chunk.text async for batch in output.follow() for chunk in batch]

    written = [piece[:100_000] if isinstance(piece, str) else piece for piece in pieces]
    assert flatten(asyncio.run(replay())) == flatten(written)


def test_steps_past_the_limit_are_counted_and_none_stays_running():
    output = LiveOutput(NoSpool())
    for number in range(limits.STEPS_PER_RUN + 5):
        output.step(step(number, "running"))
    first, *_, last = steps = output.final_steps()
    assert len(steps) == limits.STEPS_PER_RUN
    assert (first.title, last.status) == ("6 earlier steps are not kept", "failed")
