"""The control room says why a hub that answers takes no work."""

import pytest

from anet_tui.tui.input.access import LOCAL, REMOTE
from anet_tui.tui.state import health
from hub.sqlite import disk_reserve


@pytest.mark.parametrize("access", [LOCAL, REMOTE], ids=["with a daemon", "without"])
async def test_a_full_hub_shows_in_the_banner_until_it_has_room(
    control_room, echo, monkeypatch, access
):
    monkeypatch.setattr(health, "FIRST_SECONDS", 0)
    monkeypatch.setattr(health, "LOOK_SECONDS", 0.05)
    async with control_room(access=access) as me:
        with monkeypatch.context() as patch:
            patch.setattr(disk_reserve, "KEPT_BYTES", 2**63)
            await me.see("disk is nearly full", "parrot", without=["out of date"])
        await me.see("parrot", without=["disk is nearly full"])
