"""Which of this machine's logins are out of use, for a usage limit or because they have expired."""

import asyncio
import hashlib
import json
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes import Pause
from node.config import NodeConfig
from node.runtimes.catalog import runtime_info
from node.runtimes.environment import agent_environment

FIRST_WAIT_SECONDS = 15.0
_LONGEST_WAIT_SECONDS = 15 * 60
_FURTHEST_RESET_SECONDS = 35 * 86_400  # No provider's window is longer than a month.
_LOOK_SECONDS = 10  # Timers stand still while the machine sleeps, and a limit does not.


def login_of(config: NodeConfig) -> str:
    """The same for nodes that would reach one provider as one account."""
    info, env = runtime_info(config.runtime), agent_environment(config)
    named = {*info.login_variables, "HOME", *(name for name in env if name.endswith("_KEY"))}
    login = {name: env[name] for name in sorted(named) if env.get(name)}
    if any(name.endswith(("_KEY", "_TOKEN")) for name in login.keys() & info.login_variables):
        # With a key of its own, it does not matter where it keeps its files.
        login = {k: v for k, v in login.items() if not k.endswith(("HOME", "_DIR"))}
    program = "claude" if info.takes_provider else config.runtime
    vendor = (config.model or "").partition("/")[0] if config.runtime == "opencode" else None
    agent = config.command if info.needs_command else None
    parts = [program, agent, vendor, config.provider, config.url, login]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@dataclass
class _Trouble:
    """It lasts until a run succeeds, so that a failed try raises no second notice."""

    pause: Pause
    tries: int
    timer: asyncio.TimerHandle | None = None
    """Set while the login is out of use."""


class Logins:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._troubles: dict[str, _Trouble] = {}

    def pause_of(self, login: str) -> Pause | None:
        trouble = self._troubles.get(login)
        return trouble.pause if trouble and trouble.timer else None

    def refused(self, login: str, error: AnetError) -> None:
        now, said = time.time(), error.facts.get("resets_at")
        resets_at = said if isinstance(said, int | float) else 0
        known = now < resets_at < now + _FURTHEST_RESET_SECONDS
        cause: Literal["limit", "login"] = (
            "limit" if error.reason is Reason.USAGE_LIMIT else "login"
        )
        earlier = self._troubles.get(login)
        if earlier and earlier.timer:  # Another run that was under way has met it too.
            if not known or (
                earlier.pause.resets_at and _moment(resets_at) <= earlier.pause.resets_at
            ):
                return
            earlier.timer.cancel()
        same = earlier if earlier and earlier.pause.cause == cause else None
        tries = same.tries + (same.timer is None) if same else 0
        # Even with a time to go by, a provider that keeps refusing is asked less and less often.
        wait = min(
            (1 if known else FIRST_WAIT_SECONDS) * 2 ** min(tries, 10), _LONGEST_WAIT_SECONDS
        )
        pause = Pause(
            id=same.pause.id if same else secrets.token_hex(8),
            cause=cause,
            detail=error.message[:4_000],
            resets_at=_moment(resets_at) if known else None,
            retry_at=_moment(max(now + wait, resets_at if known else 0)),
        )
        self._troubles[login] = _Trouble(pause, tries)
        self._wait(login)
        self._on_change()

    def worked(self, login: str) -> None:
        """An answer during a pause shows a login that works in part, so the waits start over."""
        if (pause := self.pause_of(login)) is None:
            self._troubles.pop(login, None)
            return
        trouble = self._troubles[login]
        assert trouble.timer and pause.retry_at
        soon = pause.resets_at or _moment(time.time() + FIRST_WAIT_SECONDS)
        trouble.pause = pause.model_copy(update={"retry_at": min(pause.retry_at, soon)})
        trouble.tries = 0
        trouble.timer.cancel()
        self._wait(login)
        self._on_change()

    def try_again(self, login: str) -> None:
        if (trouble := self._troubles.get(login)) and trouble.timer:
            trouble.timer.cancel()
            trouble.timer = None
            self._on_change()

    def close(self) -> None:
        for trouble in self._troubles.values():
            if trouble.timer:
                trouble.timer.cancel()

    def _wait(self, login: str) -> None:
        trouble = self._troubles[login]
        assert trouble.pause.retry_at
        left = trouble.pause.retry_at.timestamp() - time.time()
        if left <= 0:
            return self.try_again(login)
        loop = asyncio.get_running_loop()
        trouble.timer = loop.call_later(min(left, _LOOK_SECONDS), self._wait, login)
        return None


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
