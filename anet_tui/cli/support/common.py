"""Decorators, options and JSON output shared by the commands that talk to a hub."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from typing import Annotated, Concatenate, ParamSpec, TypeVar

import typer

from anet_tui.cli.support.output import print_json
from anet_tui.cli.support.run_async import run_interruptibly
from anet_tui.client.client import Client
from anet_tui.client.direct_hub import DirectHub
from anet_tui.formatting.safe_text import safe_line
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.receipts import Verification, verify_result
from hub.protocol.tasks.models import Task, TaskFilter
from node.config.folder import NodeFolder
from node.config.selection import explicit_identity
from node.home import Home

P = ParamSpec("P")
T = TypeVar("T")


def call_client(call: Callable[[Client], Awaitable[T]], as_node: bool = False) -> T:
    """Open a client, and run `call` with it so that Ctrl-C ends it cleanly."""

    async def session() -> T:
        async with Client.open(DirectHub.from_environment() or Home.from_environment()) as client:
            if as_node and not client.direct and (folder := explicit_identity(client.home)):
                await join_network_of(client, folder)
            return await call(client)

    return run_interruptibly(session)


async def join_network_of(client: Client, folder: NodeFolder) -> None:
    if credentials := folder.credentials():
        client.network_id = credentials.network_id
        await client.reconnect()


def with_client(
    command: Callable[Concatenate[Client, P], Awaitable[None]], as_node: bool = False
) -> Callable[P, None]:
    """Turn `async def verb(client, ...)` into a command whose options are the rest."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        call_client(lambda client: command(client, *args, **kwargs), as_node)

    signature = inspect.signature(command)
    options = list(signature.parameters.values())[1:]
    vars(run)["__signature__"] = signature.replace(parameters=options)
    return run


def with_node_client(
    command: Callable[Concatenate[Client, P], Awaitable[None]],
) -> Callable[P, None]:
    """Like `with_client`, but use the network of the explicitly chosen identity, if any."""
    return with_client(command, as_node=True)


def acting_aid(client: Client) -> str | None:
    """Return the AID of the explicitly chosen identity, or None if the user acts as themselves."""
    folder = None if client.direct else explicit_identity(client.home)
    return folder.identity().aid if folder else None


def given(**options: object) -> dict[str, object]:
    """Return the options that the user gave, which are those that are not None."""
    return {name: value for name, value in options.items() if value is not None}


def task_json(task: Task, receipt: Verification | None = None) -> dict[str, object]:
    status, problem = receipt or verify_result(task)
    return task.model_dump(mode="json") | {"receipt_verified": status, "receipt_problem": problem}


def print_task(task: Task) -> None:
    print_json(task_json(task))


def _complete_nodes(incomplete: str) -> list[str]:
    try:
        aliases = [node.alias for node in call_client(lambda client: client.hub.nodes())]
    except AnetError:
        return []
    # Shells expand what they are offered, and an outside worker may call itself anything.
    return [a for a in aliases if a.startswith(incomplete) and _is_plain_word(a)]


def complete_tasks(incomplete: str) -> list[str]:
    try:
        page = call_client(lambda client: client.hub.tasks(TaskFilter()))
    except AnetError:
        return []
    return [task.id for task in page.tasks if task.id.startswith(incomplete)]


def _is_plain_word(alias: str) -> bool:
    return alias == safe_line(alias) and all(c.isalnum() or c in "._-" for c in alias)


def not_blank(param: typer.CallbackParam, value: str | None) -> str | None:
    """Reject an empty value, as from an unset shell variable. It would match every id prefix."""
    if value is not None and not value.strip():
        name = (param.metavar or "ID").strip("[]")
        raise AnetError(Reason.INVALID_INPUT, f"{name} is empty; say which one you mean.")
    return value


NodeName = Annotated[
    str,
    typer.Argument(
        metavar="NODE", help="An alias or AID.", autocompletion=_complete_nodes, callback=not_blank
    ),
]
NodeOption = Annotated[
    str | None, typer.Option("--node", help="Only this node's.", autocompletion=_complete_nodes)
]
TaskId = Annotated[
    str,
    typer.Argument(
        metavar="TASK",
        help="An id, or its start.",
        autocompletion=complete_tasks,
        callback=not_blank,
    ),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, help="How many, newest first.")]
