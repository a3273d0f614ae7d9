"""Runs the user's editor or pager, or an agent, in the control room's terminal."""

import contextlib
import os
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path

from textual.app import App, SuspendNotSupported

from anet_tui.formatting.safe_text import safe
from anet_tui.tui.input.app_protocol import app_of
from hub.protocol.errors import AnetError, Reason


@contextlib.contextmanager
def lent_terminal(app: App[object]) -> Iterator[None]:
    """Release the terminal to an awaited program. The app follows the hub but draws nothing."""
    suspension = app.suspend()
    try:
        suspension.__enter__()
    except SuspendNotSupported:
        raise AnetError(Reason.TTY_REQUIRED, "This terminal cannot be handed over.") from None
    app_of(app).terminal_is_lent = True
    with app.batch_update():
        try:
            yield
        finally:
            # Told of an exception, Textual would never take the terminal back.
            suspension.__exit__(None, None, None)
            app_of(app).terminal_is_lent = False


def edit(app: App[object], text: str) -> str:
    variable = "VISUAL" if os.environ.get("VISUAL") else "EDITOR"
    edited = _run(app, variable, "vi", "{program} {file}", text).decode("utf-8-sig", "replace")
    return safe(edited).removesuffix("\n")


def page(app: App[object], text: str) -> None:
    _run(app, "PAGER", "less", "{{ {program}; }} < {file}", text)


def _run(app: App[object], variable: str, default: str, form: str, text: str) -> bytes:
    """Run the variable's shell command on a file with `text`, as git does. Return the file."""
    program = os.environ.get(variable) or default
    try:
        with tempfile.TemporaryDirectory(prefix="anet-") as folder:
            file = Path(folder) / "text.md"
            file.write_text(safe(text), "utf-8")
            command = form.format(program=program, file=shlex.quote(str(file)))
            with app.suspend():
                # Unlike `subprocess`, this and the trap leave a ctrl+c to the program alone.
                status = os.system(f"trap : INT QUIT; {command}")
            if not (code := os.waitstatus_to_exitcode(status)):
                return file.read_bytes()
            problem = "was not found" if code == 127 else f"ended with status {code}"
    except OSError as error:
        problem = f"has no file to work on ({error.strerror})"
    except SuspendNotSupported:
        problem = "cannot have this terminal"
    raise AnetError(
        Reason.INVALID_INPUT, f"`{program}` {problem}, so nothing changed; check ${variable}."
    )
