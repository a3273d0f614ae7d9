"""Terminal prompts for confirmations, names and secrets."""

import contextlib
import os
import sys
from collections.abc import Iterator

import typer

from anet_tui.cli.support.signals import waiting_for_input
from anet_tui.formatting.safe_text import safe
from hub.protocol.errors import AnetError, Reason


@contextlib.contextmanager
def _asking() -> Iterator[None]:
    try:
        with waiting_for_input():
            yield
    except typer.Abort as abort:
        if isinstance(abort.__context__, KeyboardInterrupt):  # Typer takes it for a no.
            raise typer.Exit(130) from None
        raise


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise AnetError(
            Reason.TTY_REQUIRED, f"{question} That needs a terminal to confirm on, or --yes."
        )
    with _asking():
        typer.confirm(safe(question), abort=True, err=True)


def confirm_as_operator(question: str, yes: bool) -> None:
    """Confirm an operator-only action. Scripts need the operator's token, which agents lack."""
    if not sys.stdin.isatty() and not (yes and os.environ.get("ANET_TOKEN")):
        raise AnetError(
            Reason.TTY_REQUIRED,
            "Only the operator may do this; run it on a terminal, or pass --yes with your token "
            "in ANET_TOKEN.",
        )
    confirm(question, yes)


def ask_name(given: str | None) -> str:
    if given is None and not sys.stdin.isatty():
        raise AnetError(Reason.TTY_REQUIRED, "There is no terminal to ask on; pass --username.")
    with _asking():
        return given or str(typer.prompt("Username", err=True))


def ask_secret(what: str, *, new: bool = False) -> str:
    """Read a secret from a hidden prompt or stdin. An argument would be visible in `ps`."""
    if sys.stdin.isatty():
        with _asking():
            return str(typer.prompt(what, hide_input=True, confirmation_prompt=new, err=True))
    with waiting_for_input():
        line = sys.stdin.buffer.readline()
    try:
        if secret := line.decode().rstrip("\r\n"):
            return secret
    except UnicodeDecodeError:
        raise AnetError(
            Reason.INVALID_INPUT, f"The {what.lower()} is not UTF-8 text; convert it."
        ) from None
    raise AnetError(
        Reason.TTY_REQUIRED, f"There is no terminal to ask on; give the {what.lower()} on stdin."
    )
