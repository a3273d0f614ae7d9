"""The kinds of channel: built-in ones, and plugins from the `anet.channels` entry point."""

import pkgutil
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

from channels.platform import Platform
from hub.protocol.base import Model
from hub.protocol.errors import AnetError, Reason
from node.processes.supervisor import NodeProcesses


class Setting(Model):
    """One field of the form that adds a channel."""

    name: str
    label: str
    hint: str = ""
    """What its empty field shows."""
    secret: bool = False
    required: bool = True
    variable: str | None = None
    """Where the command line looks for a secret before it asks."""


class Kind(Model):
    name: str
    summary: str
    platform: str
    """As `module:Class`, so that its library loads only once a channel needs it."""
    settings: list[Setting] = []

    def load(self, settings: Mapping[str, Any], processes: NodeProcesses | None = None) -> Platform:
        for setting in self.settings:
            if setting.required and not settings.get(setting.name):
                raise AnetError(Reason.INVALID_INPUT, f"{setting.label} is missing; give one.")
        try:
            platform: type[Platform] = pkgutil.resolve_name(self.platform)
            loaded = platform(settings)
        except AnetError:
            raise
        except Exception as error:  # Another package's fault must not keep the daemon down.
            raise _broken(self.name, error) from None
        if processes:
            loaded.processes = processes
        return loaded


TELEGRAM = Kind(
    name="telegram",
    summary="A Telegram bot, made with @BotFather",
    platform="channels.telegram.bot:Telegram",
    settings=[
        Setting(name="token", label="Bot token", secret=True, variable="TELEGRAM_BOT_TOKEN"),
        Setting(name="api_url", label="API server", hint="Telegram's own", required=False),
    ],
)
MCP = Kind(
    name="mcp",
    summary="A channel plugin made for Claude Code, such as for WeChat or Feishu",
    platform="channels.mcp.plugin:Plugin",
    settings=[
        Setting(name="command", label="Command"),
        Setting(name="workdir", label="Folder", hint="~", required=False),
        Setting(name="env", label="Variables", hint="NAME=VALUE …", secret=True, required=False),
        Setting(name="admit", label="Admit", hint="listed, or all", required=False),
    ],
)
_BUILT_IN = {kind.name: kind for kind in [TELEGRAM, MCP]}
_GROUP = "anet.channels"


def kind_names() -> list[str]:
    return list(dict.fromkeys([*_BUILT_IN, *sorted(entry_points(group=_GROUP).names)]))


def kind_named(name: str) -> Kind:
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    for point in entry_points(group=_GROUP, name=name):
        try:
            return Kind.model_validate(point.load()).model_copy(update={"name": name})
        except Exception as error:  # Another package's code may raise anything.
            raise _broken(name, error) from None
    raise AnetError(
        Reason.INVALID_INPUT,
        f"There is no kind of channel called {name[:80]!r}; use {' or '.join(kind_names())}.",
    )


def _broken(name: str, error: Exception) -> AnetError:
    cause = str(error).partition("\n")[0]
    return AnetError(
        Reason.BAD_CONFIG, f"The {name} channel does not load ({cause}); reinstall its package."
    )
