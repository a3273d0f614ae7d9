"""A channel after a clock that was a year ahead."""

from tests.support.agents import answer
from tests.support.chats import add_telegram
from tests.support.clock import YEAR, clock_off_by


async def test_a_pairing_code_does_not_last_the_year(api, client, channels):
    await add_telegram(client, api)
    with clock_off_by(YEAR):
        code = (await channels.pair(None)).code
    eve = api.user(66, "eve")
    eve.say(code)
    await eve.sees("")
    status = await channels.status(None)
    assert (status.owner, status.pairing) == (None, None)


async def test_notices_chosen_meanwhile_come(client, channels, owner):
    with clock_off_by(YEAR, believed=True):
        await channels.choose_notices(None, ["tasks"])
    await answer(client, "agent", "fail first")  # It has the channel look at the clock.
    await answer(client, "agent", "fail second")
    await owner.sees("failed on agent: fail second")
