"""What a hub does about news that never reaches it."""

from hub.protocol.accounts import NewToken
from hub.protocol.errors import AnetError
from tests.support.waiting import eventually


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
