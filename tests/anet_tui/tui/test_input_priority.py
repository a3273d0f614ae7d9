import asyncio
import gc

from anet_tui.tui.input.input_priority import InputPriority
from tests.support.waiting import eventually


async def test_garbage_waits_for_the_frame():
    drawn = InputPriority().key_pressed()
    assert not gc.isenabled()
    drawn()
    await eventually(gc.isenabled)


async def test_a_frame_that_never_comes_holds_nothing_for_good(monkeypatch):
    monkeypatch.setattr("anet_tui.tui.input.input_priority._LONGEST_FRAME", 0)
    turns = InputPriority()
    turns.key_pressed()
    await turns.after_keys()
    await eventually(gc.isenabled)


async def test_while_someone_types_work_waits_for_the_next_frame(monkeypatch):
    monkeypatch.setattr("anet_tui.tui.input.input_priority._LULL", 3_600)
    turns = InputPriority()
    await turns.between_keys()  # Nobody has typed yet.
    turns.key_pressed()()
    work = asyncio.create_task(turns.between_keys())
    drawn = turns.key_pressed()
    for _ in range(10):
        await asyncio.sleep(0)
    assert not work.done()
    drawn()
    await work
