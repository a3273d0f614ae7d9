"""The banner that reports a lost connection, a terminal that is too small, or a health problem."""

from textual.geometry import Size
from textual.widgets import Static

from anet_tui.tui.input.actions import keyed
from anet_tui.tui.input.advice import refusal_text
from anet_tui.tui.widgets.spans import Span, content
from hub.protocol.errors import AnetError, Reason

_SMALLEST = Size(80, 24)
_FOR_A_HOME = {
    Reason.DAEMON_NOT_RUNNING: "Disconnected: the daemon has stopped. Waiting for it; "
    "{room.start_daemon:U} starts it.",
    Reason.UNAUTHORIZED: "Signed out: this home's token is missing or revoked. In another terminal "
    "run `anet login`, or `anet doctor --fix` on the hub's machine.",
}


class Banner(Static):
    def __init__(self) -> None:
        super().__init__(id="banner")
        self._lines = {"size": "", "problem": "", "health": ""}

    def show_size(self, size: Size) -> None:
        fits = size.width >= _SMALLEST.width and size.height >= _SMALLEST.height
        needed = f"{_SMALLEST.width}x{_SMALLEST.height}"
        self._set("size", "" if fits else f"Too small: {size.width}x{size.height}, needs {needed}.")

    def show_problem(self, problem: AnetError | None, has_home: bool) -> None:
        self._set("problem", _sentence(problem, has_home) if problem else "")

    def show_health(self, problems: list[str]) -> None:
        more = f" `anet status` has {len(problems) - 1} more." if problems[1:] else ""
        self._set("health", problems[0] + more if problems else "")

    def _set(self, kind: str, line: str) -> None:
        if line != self._lines[kind]:
            self._lines[kind] = line
            self.update(content(Span("\n".join(filter(None, self._lines.values())))))
            self.display = any(self._lines.values())


def _sentence(problem: AnetError, has_home: bool) -> str:
    if has_home and problem.reason in _FOR_A_HOME:
        return keyed(_FOR_A_HOME[problem.reason])
    if problem.reason is Reason.UNAUTHORIZED:
        return keyed(
            "Signed out: this sign-in was revoked. Quit with {room.quit:q}, and sign in again."
        )
    if problem.reason is Reason.NETWORK_DENIED:
        return keyed(
            "You are not in this network any more. "
            "{room.show_networks:N} lists those that you are in."
        )
    return f"Disconnected, and trying again. {refusal_text(problem)}"
