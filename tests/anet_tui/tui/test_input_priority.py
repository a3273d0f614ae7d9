import asyncio

from anet_tui.tui.input.input_priority import InputPriority


async def test_a_frame_that_never_comes_holds_nothing_for_good(monkeypatch):
    monkeypatch.setattr("anet_tui.tui.input.input_priority._LONGEST_FRAME", 0)
    priority = InputPriority()
    priority.key_pressed()
    assert not priority.key_drawn.is_set()
    await priority.after_keys()
    assert priority.key_drawn.is_set()


async def test_while_someone_types_work_waits_for_the_next_frame(monkeypatch):
    monkeypatch.setattr("anet_tui.tui.input.input_priority._LULL", 3_600)
    priority = InputPriority()
    await priority.between_keys()  # Nobody has typed yet.
    priority.key_pressed()()
    work = asyncio.create_task(priority.between_keys())
    drawn = priority.key_pressed()
    for _ in range(10):
        await asyncio.sleep(0)
    assert not work.done()
    drawn()
    await work
