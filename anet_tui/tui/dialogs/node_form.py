"""The list of runtimes and the form for adding a node."""

import shlex
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

from anet_tui.client.current_folder import absolute
from anet_tui.tui.dialogs.choose import Choice
from anet_tui.tui.dialogs.form import FieldsForm
from anet_tui.tui.input.actions import action
from anet_tui.tui.widgets.fields import Field, Selector
from anet_tui.tui.widgets.room import Room
from hub.protocol.errors import AnetError, Reason
from node.config.models import EnvRef
from node.runtimes.catalog import RUNTIMES, RuntimeOffer, agents_on_path
from node.runtimes.providers import KEY_VARIABLE, PROVIDERS


def agent_choices(room: Room) -> list[Choice]:
    """List the agents installed here, then every runtime, with unavailable ones last."""

    async def fill_in(offer: RuntimeOffer) -> None:
        await room.app.push_screen(NodeForm(room, offer))

    found = [
        Choice(o.alias, partial(fill_in, o), f"Found on PATH: {o.label}", "bold $success")
        for o in agents_on_path()
    ]
    usable, missing = [], []
    for name, info in RUNTIMES.items():
        run = partial(fill_in, RuntimeOffer(info.summary, info.program or name, name))
        if lack := info.missing:
            missing.append(Choice(name, run, f"Missing: {lack}", "$muted"))
        else:
            usable.append(Choice(name, run, info.summary))
    return found + usable + missing


def suggested(choices: list[Choice]) -> int:
    """Return the index of an agent found on PATH, or else of a runtime that needs no input."""

    def ready(choice: Choice) -> bool:
        info = RUNTIMES.get(choice.label)
        return not info or not (
            info.missing or info.needs_command or info.needs_model or info.needs_url
        )

    return next(place for place, choice in enumerate(choices) if ready(choice))


class NodeForm(FieldsForm):
    def __init__(self, room: Room, offer: RuntimeOffer) -> None:
        self._offer = offer
        self._info = RUNTIMES[offer.runtime]
        super().__init__(room, f"New {offer.runtime} node", offer.label, self._make_fields())

    def _make_fields(self) -> Iterator[tuple[str, Field | Selector]]:
        offer, info = self._offer, self._info
        yield "Name", Field(self._free_alias(), id="alias")
        if info.by_hand:
            return
        if info.runs_program:
            hint = info.program or "the program and its arguments, such as: wc -w"
            yield "Command", Field(shlex.join(offer.command), hint, id="command")
        if info.default_url or info.needs_url:
            yield "URL", Field(offer.url or info.default_url or "", id="url")
        if info.needs_model or info.program or info.takes_provider:
            hint = "as the endpoint names it" if info.needs_model else "the agent's default"
            yield "Model", Field("", hint, id="model")
        if info.takes_provider:
            vendors = {name: provider.label for name, provider in PROVIDERS.items()}
            yield "Provider", Selector({"": "Anthropic, with your login"} | vendors, "provider")
            key = Field("", "only for another provider", id="key")
            key.password = True
            yield "Provider's key", key
        yield "Folder", Field("", "the current one, unless it holds anet's home", "workdir")
        yield "Tasks at once", Field("", "1", id="concurrency")
        yield "Environment", Field("", "NAME=value NAME=value", id="env")
        if not info.only_answers:
            labels = {"": "no: it works in the folder", "yes": "yes: its own branch and copy"}
            yield "Git worktree", Selector(labels, "worktree")
        if info.has_tools:
            labels = {
                "": "no: it loads nothing of yours",
                "yes": "yes: your instructions, rules, MCP servers, SSH agent",
            }
            yield "My usual setup", Selector(labels, "my_setup")

    def _free_alias(self) -> str:
        taken = {node.alias for node in self.room.network.nodes.values()}
        base = self._offer.alias
        names = (base if number == 1 else f"{base}-{number}" for number in count(1))
        return next(name for name in names if name not in taken)

    async def request(self) -> None:
        info = self._info
        needed = {"alias": True, "command": info.needs_command, "model": info.needs_model}
        typed = self.typed(name for name, is_needed in needed.items() if is_needed)
        settings: dict[str, object] = {name: value for name, value in typed.items() if value}
        settings["command"] = _words("Command", typed.get("command", ""))
        settings["env"] = variables = _variables(typed.get("env", ""))
        if typed.get("workdir"):
            settings["workdir"] = _folder(typed["workdir"])
        if key := settings.pop("key", None):
            if not typed["provider"]:
                raise AnetError(Reason.INVALID_INPUT, "A key needs a provider; choose one.")
            variables[KEY_VARIABLE] = EnvRef(variable=KEY_VARIABLE)
            settings["secrets"] = {KEY_VARIABLE: key}
        elif typed.get("provider") and KEY_VARIABLE not in variables:
            self.typed(["key"])

        network = self.room.network
        first = not network.nodes
        node = await network.client.create_node(runtime=self._offer.runtime, **settings)
        network.add(node)
        await self.room.show("chat" if first else "nodes", node)

    @action("enter", "create", "Create the node and start it")
    def create(self) -> None:
        self.submit()


def _words(label: str, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise AnetError(
            Reason.INVALID_INPUT,
            f"{label} cannot be split into words ({str(error).lower()}); quote it as in a shell.",
        ) from None


def _variables(text: str) -> dict[str, str | EnvRef]:
    pairs = [word.partition("=") for word in _words("Environment", text)]
    if not all(equals for _, equals, _ in pairs):
        raise AnetError(Reason.INVALID_INPUT, "Environment lacks a '='; write each as NAME=value.")
    return {name: value for name, _, value in pairs}


def _folder(text: str) -> Path:
    try:
        return absolute(Path(text).expanduser())
    except RuntimeError:
        raise AnetError(
            Reason.INVALID_INPUT, f"{text} names an unknown user's home; write the path in full."
        ) from None
