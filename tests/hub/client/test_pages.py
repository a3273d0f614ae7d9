import pytest

from hub.client.pages import pages
from hub.protocol.tasks.models import TaskFilter
from tests.support.hub import send


@pytest.mark.parametrize(
    ("limit", "sizes", "more"), [(3, [2, 1], True), (4, [2, 2], True), (9, [2, 2, 1], False)]
)
async def test_pages_end_at_the_limit_or_with_the_list(hub, limit, sizes, more):
    await hub.node("n")
    newest_first = [(await send(hub.admin, "n", str(number))).id for number in range(5)][::-1]
    reading = pages(hub.admin.tasks, TaskFilter(limit=2), limit, lambda page: page.tasks)
    found = [page async for page in reading]
    assert [len(page.tasks) for page in found] == sizes
    assert [task.id for page in found for task in page.tasks] == newest_first[:limit]
    assert bool(found[-1].next_cursor) == more
