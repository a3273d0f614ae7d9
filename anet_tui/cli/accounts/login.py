"""`anet login`, `logout`, `register`, `passwd` and `whoami`."""

import os
from typing import Annotated

import typer

from anet_tui.cli.accounts.sign_in import (
    Credentials,
    Destination,
    Fingerprint,
    HubOption,
    PlainHttp,
    UsernameOption,
    sign_in,
    using_token,
)
from anet_tui.cli.support.common import Yes, with_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_text
from anet_tui.cli.support.prompts import ask_name, ask_secret
from anet_tui.client.client import Client
from anet_tui.client.direct_hub import network_ids
from anet_tui.settings import HomeConfig
from hub.client.hub_client import HubClient
from hub.protocol.accounts.models import Account, Login, NewUser, PasswordChange
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from node.home import Home


def login(
    hub: HubOption = None,
    username: UsernameOption = None,
    with_token: Annotated[
        bool, typer.Option("--with-token", help="Use a token in place of a password.")
    ] = False,
    fingerprint: Fingerprint = None,
    plain_http: PlainHttp = False,
    yes: Yes = False,
) -> None:
    """Sign this home in. Without a terminal, the password or token is read from stdin."""
    last_used = HomeConfig.read(Home.from_environment()).network_id

    async def obtain(hub: HubClient) -> Credentials:
        if with_token:
            token = ask_secret("Token").strip()
        else:
            given = build(Login, username=ask_name(username), password=ask_secret("Password"))
            token = (await hub.accounts.login(given)).token
        reachable = await network_ids(using_token(hub, token))
        return token, last_used if last_used in reachable else next(iter(reachable), None)

    sign_in(Destination(hub, fingerprint, plain_http, yes), obtain)


def register(
    hub: HubOption = None,
    username: UsernameOption = None,
    invite: Annotated[
        str | None,
        typer.Option(help="An invite's code, needed unless the hub is open. You join its network."),
    ] = None,
    fingerprint: Fingerprint = None,
    plain_http: PlainHttp = False,
    yes: Yes = False,
) -> None:
    """Make an account, with a network of its own, and sign this home in to it."""

    async def obtain(hub: HubClient) -> Credentials:
        name, password = ask_name(username), ask_secret("Password", new=True)
        new = build(NewUser, username=name, password=password, invite_code=invite)
        signed_in = await hub.accounts.register(new)
        return signed_in.token, signed_in.network_id

    sign_in(Destination(hub, fingerprint, plain_http, yes), obtain)


@with_client
async def logout(client: Client) -> None:
    """Revoke this home's token. Its nodes have their own, and keep working."""
    config = HomeConfig.read(client.home)
    try:
        await using_token(client.hub, config.token or "").accounts.logout()
    except AnetError as error:
        if error.reason is not Reason.UNAUTHORIZED:
            raise
    HomeConfig.update(client.home, token=None)
    back = "`anet login`" if config.remote_hub else "`anet login`, or as admin `anet doctor --fix`"
    note(f"Signed out; sign in again with {back}.")


@with_client
async def passwd(client: Client) -> None:
    """Change your password, which signs your other machines out. On stdin: old, then new."""
    config = HomeConfig.read(client.home)
    old, new = ask_secret("Current password"), ask_secret("New password", new=True)
    change = build(PasswordChange, old_password=old, new_password=new)
    token, revoked = await client.hub.accounts.change_password(change)
    if os.environ.get("ANET_TOKEN") in (None, "", config.token):
        HomeConfig.update(client.home, token=token)
    note(f"Changed; tokens revoked: {revoked}. Run `anet login` on your other machines.")


@with_client
async def whoami(client: Client, as_json: AsJson = False) -> None:
    """Show who this home is signed in as, in which network, and what the account stores."""
    me, hub = await client.hub.whoami(), client.hub.connection.url
    account = await _own_account(client)
    if as_json:
        storage = account.model_dump(include={"used", "quota"}) if account else None
        return print_json(me.model_dump(mode="json") | {"hub": hub, "storage": storage})
    print_text(f"{me.username}, {me.role} of {me.network} ({me.network_id}) on {hub}")
    if account:
        note(f"Storage: {account.text}." + " New work is refused." * account.full)
    return None


async def _own_account(client: Client) -> Account | None:
    try:
        return await client.hub.accounts.own()
    except AnetError as error:
        if error.reason is not Reason.NOT_FOUND:  # A hub of version 0.1.0 has no such route.
            raise
        return None
