"""The checks that need the hub: whether it answers, its clock, and which tokens it accepts."""

import os
import time
from collections.abc import AsyncIterator

from anet_tui.cli.accounts.sign_in import using_token
from anet_tui.cli.doctor.finding import Finding
from anet_tui.cli.support.prompts import confirm_as_operator
from anet_tui.client.client import Client
from anet_tui.formatting.advice import with_advice
from anet_tui.formatting.values import duration
from anet_tui.settings import HomeConfig
from hub.protocol.errors import AnetError, Reason
from node.config.folder import NodeFolder, StoredCredentials
from node.fleet import deleted_on_hub, is_on_hub

_TOLERATED_SECONDS = 30


async def check_hub(client: Client, problem: str | None, yes: bool) -> AsyncIterator[Finding]:
    """Check the hub, clock and tokens lazily, so that each check sees earlier repairs.

    `problem` is the local daemon's report on the hub, which has more detail than the public one.
    """
    asked = time.time()
    try:
        health = await using_token(client.hub, "").health()
    except AnetError as error:
        yield Finding("hub", False, with_advice(error))
        return
    # Of the home's own hub, a failing job is a finding by itself.
    if (told := health.get("problem")) and (problem or HomeConfig.read(client.home).remote_hub):
        yield Finding("hub", False, problem or with_advice(AnetError.from_json(told)))
    else:
        yield Finding("hub", True, f"The hub answers at {client.hub.connection.url}.")
    yield clock_finding(asked, health["time"], time.time())
    yield await _check_own_token(client, yes)
    for folder in NodeFolder.all_in(client.home):
        try:
            stored = folder.credentials()
        except AnetError:
            continue  # The check of the files has said so.
        # No other hub is shown a token than the one that issued it.
        if stored and stored.hub == HomeConfig.read(client.home).remote_hub:
            yield await _check_node_token(client, folder.alias, stored)


def clock_finding(asked: float, hub_time: float, answered: float) -> Finding:
    ahead, behind = asked - hub_time, hub_time - answered
    if max(ahead, behind) <= _TOLERATED_SECONDS:
        return Finding("clock", True, "The clock agrees with the hub's.")
    return Finding(
        "clock",
        False,
        f"This machine's clock is {duration(max(ahead, behind))} "
        f"{'ahead of' if ahead > 0 else 'behind'} the hub's; turn on network time on both.",
    )


async def _check_own_token(client: Client, yes: bool) -> Finding:
    config = HomeConfig.read(client.home)
    try:
        me = await using_token(client.hub, config.token or "", config.network_id).whoami()
    except AnetError as error:
        if error.reason is not Reason.UNAUTHORIZED:
            return Finding("token", False, with_advice(error))
    else:
        aside = "; commands use ANET_TOKEN instead" if os.environ.get("ANET_TOKEN") else ""
        return Finding("token", True, f"Signed in as {me.username} in {me.network}{aside}.")

    async def repair() -> str:
        confirm_as_operator("Sign this home in as the hub's admin?", yes)
        await client.daemon.sign_in_as_admin()
        return "Signed this home in as the hub's admin."

    message = "This home's token is missing or revoked; run `anet login`"
    if config.remote_hub:
        return Finding("token", False, f"{message}.")
    return Finding("token", False, f"{message}, or `anet doctor --fix` to be the admin.", repair)


async def _check_node_token(client: Client, alias: str, stored: StoredCredentials) -> Finding:
    try:
        await using_token(client.hub, stored.token).whoami()
    except AnetError as error:
        # A node may not ask who it is, but to be told so it has to be recognised.
        if error.reason is Reason.UNAUTHORIZED and "disabled" not in error.facts:
            return await _dead_token(client, alias, stored)
        if error.reason is not Reason.PERMISSION_DENIED:
            return Finding("token", False, f"{alias}: {with_advice(error)}")
    return Finding("token", True, f"The hub takes the token of {alias}.")


async def _dead_token(client: Client, alias: str, stored: StoredCredentials) -> Finding:
    owner = using_token(client.hub, HomeConfig.read(client.home).token or "", stored.network_id)
    revoked = f"The token of {alias} is revoked"
    try:
        if not await is_on_hub(owner, stored):
            return Finding("token", False, deleted_on_hub(alias, stored.node_id).message)
    except AnetError:
        return Finding("token", False, f"{revoked}; sign in, then run `anet doctor --fix`.")

    async def repair() -> str:
        await client.daemon.reissue_token(stored.node_id)
        return f"Gave {alias} a new token."

    return Finding("token", False, f"{revoked}; run `anet doctor --fix`.", repair)
