"""Generated text in every name, task, result and log line, through every pane and many dialogs.

A real hub refuses much of this as a name, so it comes from the stand-in, as from a hostile hub.
"""

import contextlib
import inspect
import random

import pytest
from pydantic import BaseModel
from rich.cells import cell_len

from anet_tui.formatting.safe_text import safe
from anet_tui.tui.app import ControlRoom
from anet_tui.tui.panes.registry import PANES
from hub.protocol.errors import AnetError, Reason
from tests.anet_tui.tui.market_records import MarketRecords
from tests.anet_tui.tui.records import PAUSED
from tests.anet_tui.tui.stand_in import Records
from tests.anet_tui.tui.test_hostile_text import FRAGMENTS, MARKUP
from tests.anet_tui.tui.test_snapshots import BUSY

pytestmark = pytest.mark.slow

_WRITTEN_BY_OTHERS = {
    *("alias", "node", "to", "sender", "sender_user", "owner", "actor", "created_by"),
    *("username", "display_name", "network", "network_name", "name", "description"),
    *("host", "hostname", "workdir", "model", "runtime", "skill", "tool", "pattern", "reference"),
    *("title", "task_title", "text", "result", "partial_output", "late_result", "detail"),
    *("subjects", "alerts", "action", "ip", "before", "match", "after"),
    *("creator", "last_detail", "cron", "agents", "problem", "relay"),
}
_PIECES = [*FRAGMENTS, "\x00", "\x7f", "\x9d", "\u2066", "\u0301", "\u200d", "$x", "{0}", "🇯🇵", "❤️"]


class Spoiled:
    """Passes on a stand-in's answers, with generated text in whatever others may write."""

    def __init__(self, source, seed):
        self._source, self._seed = source, seed
        self.hub = self.accounts = self.daemon = self.market = self.gateway = self

    def __getattr__(self, name):
        method = getattr(self._source, name, None) or getattr(MarketRecords(), name, self._refuse)

        async def stream(*arguments):
            async for item in method(*arguments):
                yield self._spoil(item)

        async def call(*arguments, **options):
            answer = await method(*arguments, **options)
            return self._spoil(answer, written=name == "node_logs")

        return stream if inspect.isasyncgenfunction(method) else call

    async def _refuse(self, *arguments):
        raise AnetError(Reason.WRONG_STATE, self._spoil("refused", written=True))

    def _spoil(self, value, written=False):
        if isinstance(value, list):
            return [self._spoil(each, written) for each in value]
        if isinstance(value, BaseModel):
            fields = {name: self._spoil(each, name in _WRITTEN_BY_OTHERS) for name, each in value}
            return value.model_copy(update=fields)
        if type(value) is not str or not written:
            return value
        dice = random.Random(f"{self._seed} {value}")  # The same name stays the same.
        return MARKUP + "".join(dice.choices(_PIECES, k=dice.choice([0, 3, 12, 200])))


def walks():
    for pane in PANES:
        views = len(getattr(pane.load(), "VIEWS", "1"))
        leave_text_box = ["escape"] if pane.name == "chat" else []
        yield [pane.key, *leave_text_box, *["j", "j", "j", "tab"] * views, *leave_text_box]
    dialogs = "2 d, 2 R, 2 * x, 2 n ctrl+t escape, 3 g c, 3 * =, 3 enter, w A, s tab, : a, F e"
    dialogs += ", P, 2 * p, 3 tab d, 3 n enter, 9 shift+tab d"
    yield from ([*keys.split(), "escape", "escape"] for keys in dialogs.split(", "))


@pytest.mark.parametrize(
    ("seed", "size", "source"),
    [
        (1, (80, 24), lambda: Records(**BUSY)),
        (2, (160, 48), lambda: Records(**BUSY)),
        (3, (80, 24), MarketRecords),
        (4, (80, 24), lambda: Records(**PAUSED)),
    ],
)
async def test_no_text_crashes_a_screen_acts_or_reaches_the_terminal(person, seed, size, source):
    @contextlib.asynccontextmanager
    async def connect(room):
        yield Spoiled(source(), seed)

    shown = 0
    async with ControlRoom(None, connect=connect).run_test(size=size) as pilot:
        me = person(pilot)
        await me.settled()
        for key in (key for walk in walks() for key in walk):
            await me.press(key)
            await me.see(without=["Loading…"])
            for strip in me.strips:
                assert strip.text == safe(strip.text) and "\n" not in strip.text
                assert sum(cell_len(part.text) for part in strip) == size[0], strip.text
                styles = [part.style for part in strip if part.style]
                assert not any(style.link or "@click" in style.meta for style in styles)
            shown += "[/bold]" in me.screen
    assert shown > 50, "the text was on the screens that were checked"
