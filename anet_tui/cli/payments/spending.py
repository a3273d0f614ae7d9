"""`anet payments` and `anet payees`: how much a node may spend, and on whom."""

from typing import Annotated

import typer

from anet_tui.cli.nodes.directory import verified_entry
from anet_tui.cli.support.common import NodeName, Yes, call_client, join_network_of, with_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_table
from anet_tui.cli.support.prompts import confirm_as_operator
from anet_tui.client.client import Client
from anet_tui.formatting.amounts import credits_in
from anet_tui.formatting.safe_text import safe_line
from hub.protocol.errors import AnetError, Reason
from node.config.selection import current_identity
from node.payments.limits import LIMITS, PolicyChange, SpendingPolicy

payments = typer.Typer()
payees = typer.Typer(help="Choose whom the identity may pay without you.")


@payments.callback(invoke_without_command=True)
def show(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the identity's spending limits and today's spending, or set the limits."""
    if context.invoked_subcommand is None:
        call_client(lambda client: _show_limits(client, as_json))


@payments.command("set")
@with_client
async def set_limits(
    client: Client,
    settings: Annotated[list[str], typer.Argument(metavar="K=N...", help=", ".join(LIMITS))],
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Set spending limits, in credits. All start at 0."""
    folder, limits = current_identity(client.home), dict[str, int]()
    for name, _, typed in (setting.partition("=") for setting in settings):
        if name not in LIMITS or name in limits:
            raise AnetError(
                Reason.INVALID_INPUT,
                f"{name[:80]!r} is no limit, or is given twice; write K=N, where K is one of "
                f"{', '.join(LIMITS)}.",
            )
        limits[name] = credits_in(typed, name, least=0)
    changes = ", ".join(f"{name} to {limit:,}" for name, limit in limits.items())
    confirm_as_operator(f"For {folder.alias}, set {changes}?", yes)
    await client.daemon.market.change_spending(folder.identity().aid, PolicyChange(limits=limits))
    await _show_limits(client, as_json)


async def _show_limits(client: Client, as_json: bool) -> None:
    folder = current_identity(client.home)
    spending = await client.daemon.market.spending(folder.identity().aid)
    policy, today = spending.policy, next(iter(spending.days.values()))
    if as_json:
        return print_json(policy.model_dump() | {"spent_today": today._asdict()})
    used = {"agent_daily_max": f"{today.by_agent:,}", "daily_max": f"{today.total:,}"}
    meanings = SpendingPolicy.model_fields
    print_table(
        ["LIMIT", "CREDITS", "TODAY", "BOUNDS"],
        ([n, f"{getattr(policy, n):,}", used.get(n), meanings[n].description] for n in LIMITS),
    )
    if (policy.auto_max or policy.agent_max or policy.explicit_max) and not policy.daily_max:
        note("Nothing can be paid while daily_max is 0.")
    if (policy.auto_max or policy.agent_max) and not policy.payees:
        note(f"{folder.alias} has no payees, so only you can pay; see `anet payees add`.")
    return None


@payees.command("list")
@payees.command("ls", hidden=True)
@with_client
async def list_payees(client: Client, as_json: AsJson = False) -> None:
    """List the sellers that the node, or its agent, may pay within the limits."""
    alias, aid = await _buyer(client)
    listed = (await client.daemon.market.spending(aid)).policy.payees
    rows = [{"aid": payee, "name": await _name_of(client, payee)} for payee in listed]
    if as_json:
        print_json(rows)
    elif rows:
        print_table(["PAYEE", "NAME"], (list(row.values()) for row in rows))
    else:
        note(f"{alias} has no payees, so only you can pay; `anet payees add` names one.")


@payees.command()
@with_client
async def add(client: Client, seller: NodeName, yes: Yes = False) -> None:
    """Let the node, or its agent, pay a seller within the limits."""
    alias, aid = await _buyer(client)
    payee = (await verified_entry(client, seller)).aid
    named = seller if seller == payee else f"{seller} ({payee})"
    confirm_as_operator(safe_line(f"Let {alias} pay {named} without you, within its limits?"), yes)
    await client.daemon.market.change_spending(aid, PolicyChange(add_payees=[payee]))
    note(f"{alias} may pay {named}, within the limits that `anet payments` shows.")


@payees.command()
@payees.command("rm", hidden=True)
@with_client
async def remove(
    client: Client,
    seller: NodeName,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Removing never asks.")] = False,
) -> None:
    """Leave every payment to that seller to you again."""
    alias, aid = await _buyer(client)
    listed = (await client.daemon.market.spending(aid)).policy.payees
    payee = seller if seller in listed else (await client.hub.entry(seller)).aid
    if payee not in listed:
        raise AnetError(
            Reason.NOT_FOUND, f"{seller} is no payee of {alias}; `anet payees list` shows them."
        )
    await client.daemon.market.change_spending(aid, PolicyChange(remove_payees=[payee]))
    note(f"{seller} is no payee of {alias} any more.")


async def _buyer(client: Client) -> tuple[str, str]:
    """Return the current identity's alias and AID, and switch the client to its network."""
    folder = current_identity(client.home)
    await join_network_of(client, folder)
    return folder.alias, folder.identity().aid


async def _name_of(client: Client, aid: str) -> str | None:
    try:
        return str(((await verified_entry(client, aid)).card or {})["name"])
    except AnetError:  # Gone, unpublished or unverified: it stays on the list all the same.
        return None
