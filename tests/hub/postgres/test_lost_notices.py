"""What a hub does about news that never reaches it."""

import asyncio
from contextlib import aclosing, suppress

import pytest

from hub.protocol.accounts.models import NewToken
from hub.protocol.errors import AnetError
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


async def test_a_token_dies_even_if_the_hub_that_revoked_it_told_nobody(hub, database):
    token_id, secret = await hub.admin.accounts.create_token(NewToken(name="script"))
    await hub.client(secret).whoami()
    database.execute(f"DELETE FROM tokens WHERE id = '{token_id}'")

    async def is_refused():
        try:
            await hub.client(secret).whoami()
        except AnetError as error:
            return error.reason == "unauthorized"

    await eventually(is_refused)


@pytest.mark.parametrize(
    "revocation",
    [
        "DELETE FROM tokens WHERE user_id = '{user}'",
        "DELETE FROM members WHERE user_id = '{user}'",
        "UPDATE members SET role = 'viewer' WHERE user_id = '{user}'",
    ],
)
async def test_a_stream_ends_even_if_the_hub_that_revoked_it_told_nobody(hub, database, revocation):
    ada = await hub.user("ada", "member")
    async with aclosing(ada.events()) as hers, aclosing(hub.admin.events()) as ours:
        await anext(hers), await anext(ours)
        database.execute(revocation.format(user=(await ada.whoami()).user_id))
        async with asyncio.timeout(30):
            with suppress(AnetError):
                async for _ in hers:
                    pass
        await hub.node("later")
        async for event in ours:  # The others go on.
            if event.kind == "node":
                break
        assert event.node.alias == "later"
