"""The entry point of the `anet` command."""

import os
import sys

from anet_tui.cli.support.signals import exit_on_signals
from anet_tui.cli.support.streams import guard_streams
from hub.protocol.errors import AnetError, Reason, agent_refused

_FOR_AGENTS = {"send", "task", "pull", "message", "node", "status", "--help", "-h", "--version"}


def main() -> None:
    guard_streams()
    if "mcp" not in sys.argv:  # Its thread that reads stdin would hold up an orderly exit.
        exit_on_signals()
    try:
        try:
            _run(sys.argv[1:])
        except FileNotFoundError as error:
            if error.filename is None or not os.path.isabs(error.filename):  # noqa: PTH117
                from anet_tui.client.current_folder import current_folder

                current_folder()  # If that is what is missing, this says so.
            raise
    except AnetError as error:
        from anet_tui.cli.support.output import note
        from anet_tui.formatting.advice import with_advice

        note(f"anet: {with_advice(error)} [{error.reason}]")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def require_chosen_identity() -> None:
    """Raise if ANET_ID or ANET_DATA_DIR names no identity, even if the command needs none."""
    if os.environ.get("ANET_ID") or os.environ.get("ANET_DATA_DIR"):
        from node.config.selection import named_identity
        from node.home import Home

        named_identity(Home.from_environment())


def _run(arguments: list[str]) -> None:
    try:
        "".join(arguments).encode()
    except UnicodeEncodeError:
        raise AnetError(
            Reason.INVALID_INPUT, "An argument is not UTF-8 text; check the terminal's encoding."
        ) from None
    # The hub and the daemon refuse an agent too; this covers what works on the home's files.
    if os.environ.get("ANET_TOKEN", "").startswith("rtok_") and not _FOR_AGENTS & {*arguments[:1]}:
        raise agent_refused()
    # Typer loads pydantic to parse anything at all, which would be a third of these two's time.
    if arguments in (["status"], ["status", "--json"]):
        from anet_tui.cli.daemon.status import status

        require_chosen_identity()
        status(as_json="--json" in arguments)
    elif arguments in ([], ["tui"]) and "_ANET_COMPLETE" not in os.environ:
        from anet_tui.cli.tui import tui

        require_chosen_identity()
        tui()
    elif arguments == ["mcp"]:  # As `anet agents wire` has it started.
        from anet_tui.cli.mcp import mcp

        mcp()
    else:
        from anet_tui.cli.registry import app

        app(prog_name="anet")
