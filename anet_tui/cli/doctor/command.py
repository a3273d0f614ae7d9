"""`anet doctor`."""

from typing import Annotated

import typer

from anet_tui.cli.doctor.checks import examine
from anet_tui.cli.doctor.finding import Finding
from anet_tui.cli.support.common import Yes, ask
from anet_tui.cli.support.output import AsJson, Exit, note, print_json, print_text
from anet_tui.cli.support.prompts import confirm_as_operator
from anet_tui.cli.support.run_async import run_interruptibly
from anet_tui.formatting.safe_text import safe_line
from hub.protocol.errors import AnetError
from node.home import Home


def doctor(
    fix: Annotated[bool, typer.Option("--fix", help="Repair file modes and dead tokens.")] = False,
    revive: Annotated[
        str | None, typer.Option(metavar="NODE", help="Bring back one that the hub deleted.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Check the daemon, port, files, tokens, clock and agents. Exits 1 if something is wrong."""
    if revive:
        confirm_as_operator(f"Register {revive} again, though it was deleted on the hub?", yes)
        ask(lambda client: client.daemon.reissue_token(revive, revive=True))
        note(f"{revive} is registered again.")
    rows = run_interruptibly(lambda: _report(fix, yes, as_json))
    healthy = all(row["status"] != "problem" for row in rows)
    if as_json:
        print_json({"ok": healthy, "findings": rows})
    raise typer.Exit(Exit.DONE if healthy else Exit.FAILED)


async def _report(fix: bool, yes: bool, as_json: bool) -> list[dict[str, str]]:
    rows = []
    async for finding in examine(Home.from_environment(), yes):
        status, message = await _settle(finding, fix)
        rows.append({"check": finding.check, "status": status, "message": message})
        if not as_json:
            print_text(f"{status:<8} {finding.check:<7} {safe_line(message)}")
    return rows


async def _settle(finding: Finding, fix: bool) -> tuple[str, str]:
    if not (fix and finding.repair):
        return "ok" if finding.ok else "problem", finding.message
    try:
        return "fixed", await finding.repair()
    except typer.Abort:
        return "problem", finding.message
    except (AnetError, OSError) as error:
        return "problem", f"{finding.message.partition(';')[0]}, and was not repaired: {error}"
