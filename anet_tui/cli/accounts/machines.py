"""`anet invite`, `join` and `leave`."""

import contextlib
import socket
import sys
from dataclasses import asdict
from typing import Annotated

import typer

from anet_tui.cli.accounts.sign_in import (
    Credentials,
    Destination,
    Fingerprint,
    PlainHttp,
    UsernameOption,
    is_own_hub,
    sign_in,
    using_token,
)
from anet_tui.cli.support.common import Yes, call_client, with_client
from anet_tui.cli.support.output import AsJson, note, print_answer
from anet_tui.cli.support.prompts import ask_name, ask_secret, confirm
from anet_tui.client import join_line
from anet_tui.client.client import Client
from anet_tui.daemon.launcher import start_daemon, stop_daemon
from anet_tui.formatting.advice import with_advice
from anet_tui.formatting.values import counted
from anet_tui.settings import HomeConfig
from hub.client.hub_client import HubClient
from hub.protocol.accounts.models import MACHINE_INVITE, Login, NewInvite, NewUser, Role
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.payments.ledger import LedgerQuery
from node.control.status import daemon_status, remarks_on
from node.home import Home

Uses = Annotated[int, typer.Option(help="How many people may use it; -1 for any number.")]
Expires = Annotated[float, typer.Option(metavar="DAYS", help="How long it lasts.")]
InviteUrl = Annotated[
    str | None, typer.Option(help="The hub's address, as they reach it; commas between several.")
]


@with_client
async def invite(
    client: Client,
    role: Annotated[Role | None, typer.Option(help="Invite a new person, with this role.")] = None,
    uses: Uses = 1,
    expires: Expires = 7,
    url: InviteUrl = None,
    as_json: AsJson = False,
) -> None:
    """Print the line that joins another machine of yours or, with --role, a new member."""
    if role is None and (uses, expires) != (1, 7):
        raise typer.BadParameter("A machine's invite works once, for an hour; add --role.")
    new = build(
        NewInvite,
        role=role or Role.MEMBER,
        machine=role is None,
        max_uses=uses,
        expires_days=expires,
    )
    made = await join_line.invite(client, new, build(HomeConfig, hub=url).hub)
    if role:
        note(f"Whoever runs this joins as {role}:")
    else:
        note(
            "Run this on your other machine within an hour. It signs in as you, so keep it private:"
        )
    print_answer(as_json, asdict(made), made.line)
    if made.warning:
        note(made.warning)


def join(
    url: str,
    code: str,
    fingerprint: Fingerprint = None,
    plain_http: PlainHttp = False,
    username: UsernameOption = None,
    yes: Yes = False,
) -> None:
    """Join a hub with the line that `anet invite` printed, and start this machine's daemon."""

    async def obtain(hub: HubClient) -> Credentials:
        if code.startswith(MACHINE_INVITE):
            machine = await hub.accounts.add_machine(code, socket.gethostname())
            return machine.token, machine.network_id
        if sys.stdin.isatty():
            note("Choose a name and a password, or give those of your account on that hub.")
        name, password = ask_name(username), ask_secret("Password", new=True)
        try:
            new = build(NewUser, username=name, password=password, invite_code=code)
            member = await hub.accounts.register(new)
            return member.token, member.network_id
        except AnetError as error:
            if error.reason is not Reason.USERNAME_TAKEN:
                raise
            return await _join_as(hub, build(Login, username=name, password=password), code, error)

    if is_own_hub(Home.from_environment(), url):
        raise AnetError(
            Reason.WRONG_STATE, "That hub is this home's own; run the line on the other machine."
        )
    home = sign_in(Destination(url, fingerprint, plain_http, yes), obtain)
    start_daemon(home, persistent=True)
    note("This machine has joined; add an agent with `anet node create`, or open `anet tui`.")
    for node in daemon_status(home)["nodes"]:
        for remark in remarks_on(node):
            note(remark)


async def _join_as(hub: HubClient, login: Login, code: str, taken: AnetError) -> Credentials:
    try:
        token = (await hub.accounts.login(login)).token
    except AnetError as error:
        raise (taken if error.reason is Reason.BAD_LOGIN else error) from None
    try:
        return token, await using_token(hub, token).accounts.join_network(code)
    except AnetError as error:
        if "network_id" not in error.facts:
            with contextlib.suppress(AnetError):
                await using_token(hub, token).accounts.logout()
            raise
        return token, str(error.facts["network_id"])  # They are a member already.


async def _credits_here(client: Client) -> list[tuple[str, int]]:
    found = []
    for node in (await client.daemon.status())["nodes"]:
        account = await client.hub.balance(LedgerQuery(node=node["aid"], limit=0))
        found.append((node["alias"], account.balance + account.held))
    return [(alias, credits) for alias, credits in found if credits]


def leave(yes: Yes = False) -> None:
    """Leave the joined hub. This machine's nodes return to a hub of its own."""
    home = Home.from_environment()
    config = HomeConfig.read(home)
    remote = config.remote_hub
    if remote is None:
        raise AnetError(Reason.WRONG_STATE, "This home has joined no hub; there is nothing to do.")
    with contextlib.suppress(AnetError):  # A hub that is gone for good must not hold one back.
        for alias, credits in call_client(_credits_here):
            note(
                f"{alias} has {counted(credits, 'credit')} on that hub, which stay there. Keep the "
                "node to have them again when you return, or run `anet redeem` first."
            )
    confirm(f"Leave {remote}? Running tasks are interrupted, and queued ones stay there.", yes)
    stop_daemon(home)
    try:
        call_client(lambda client: using_token(client.hub, config.token or "").accounts.logout())
    except AnetError as error:
        if error.reason is not Reason.UNAUTHORIZED:  # Then it is revoked already.
            note(f"This machine's token was not revoked: {with_advice(error)}")
    from anet_tui.backup.restore import prepare_stale_hub
    from anet_tui.cli.backup import note_restored_hub

    stale = prepare_stale_hub(home, config.network_id)
    HomeConfig.update(home, hub=None, own_hub=None, token=None, network_id=None, certificate=None)
    note("This machine has left; `anet up` starts its own hub.")
    if stale:
        note("That is an old copy of the hub that it left, so it is treated as a restored backup.")
        note_restored_hub(stale.interrupted, stale.unchecked)
