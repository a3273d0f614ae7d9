"""`anet skill`: programs and local services that a node offers."""

import os
import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ConfigDict

from anet_tui.cli.nodes.directory import Tags
from anet_tui.cli.support.common import NodeName, Yes, given, with_client
from anet_tui.cli.support.output import AsJson, note, print_json, print_table
from anet_tui.cli.support.prompts import confirm, confirm_as_operator
from anet_tui.client.client import Client
from anet_tui.formatting.amounts import credits_in
from anet_tui.formatting.values import counted
from hub.protocol.base import Model, build
from hub.protocol.errors import AnetError, Reason
from node.config.folder import NodeFolder
from node.config.models import NodeConfig
from node.config.selection import current_identity, named_folder
from node.control.models import SkillChange
from node.home_files import read_model
from node.skills.definition import Skill

app = typer.Typer(help="Offer programs and local services as skills, free or for credit.")

SkillName = Annotated[str, typer.Argument(metavar="ID", help="What callers ask for.")]


class _SchemaFile(Model):
    model_config = ConfigDict(extra="allow")


def _quota(field: str, meaning: str) -> object:
    default = Skill.model_fields[field].default
    return typer.Option(help=f"{meaning}; by default {default:,}.", rich_help_panel="Quotas")


@app.command()
@with_client
async def add(
    client: Client,
    node: NodeName,
    name: SkillName,
    command: Annotated[
        list[str] | None,
        typer.Argument(help="After `--`: a program that reads a JSON object and prints one."),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(help="Or a service to POST to: http:// on loopback, or unix:///path."),
    ] = None,
    price: Annotated[str, typer.Option(metavar="N", help="Credits a call.")] = "0",
    description: Annotated[str | None, typer.Option(help="Shown on the node's card.")] = None,
    tags: Tags = None,
    schema: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A JSON Schema for the arguments.")
    ] = None,
    allow_only: Annotated[
        bool, typer.Option("--allow-only", help="Off the card, and only for the node's peers.")
    ] = False,
    timeout: Annotated[float | None, _quota("timeout", "Seconds for one call")] = None,
    per_caller_per_min: Annotated[
        int | None, _quota("per_caller_per_min", "One caller's calls a minute")
    ] = None,
    per_caller_per_day: Annotated[
        int | None, _quota("per_caller_per_day", "One caller's calls a day")
    ] = None,
    per_caller_inflight: Annotated[
        int | None, _quota("per_caller_inflight", "One caller's open calls")
    ] = None,
    global_per_min: Annotated[int | None, _quota("global_per_min", "All calls a minute")] = None,
    max_inflight: Annotated[int | None, _quota("max_inflight", "All open calls")] = None,
    max_args_bytes: Annotated[int | None, _quota("max_args_bytes", "Size of the arguments")] = None,
    yes: Yes = False,
) -> None:
    """Offer a skill, or replace the one with that id. It is on the node's card at once."""
    folder = _folder(client, node)
    fields = given(
        command=command and [_program(command[0]), *command[1:]],
        url=url,
        price=credits_in(price, "A price", least=0),
        description=description,
        tags=tags,
        args_schema=schema and read_model(schema, _SchemaFile).model_extra,
        allow_only=allow_only,
        timeout=timeout,
        per_caller_per_min=per_caller_per_min,
        per_caller_per_day=per_caller_per_day,
        per_caller_inflight=per_caller_inflight,
        global_per_min=global_per_min,
        max_inflight=max_inflight,
        max_args_bytes=max_args_bytes,
    )
    skill = build(Skill, **fields)
    change, aid = build(SkillChange, id=name, skill=skill), folder.identity().aid
    _warn_of_files_left_behind(folder, skill)
    callers = "the peers of" if allow_only else "whoever can reach"
    instead = f", in place of the present {name}" * (name in await client.daemon.market.skills(aid))
    confirm_as_operator(f"Let {callers} {folder.alias} call {_backend(skill)}{instead}?", yes)
    await client.daemon.market.change_skill(aid, change)
    cost = f"for {counted(skill.price, 'credit')} a call" if skill.price else "for free"
    note(
        f"{folder.alias} offers {name} {cost}; "
        f"try `anet send {folder.alias} --skill {name} --args '{{}}' --wait`."
    )


@app.command()
@app.command("list", hidden=True)
@with_client
async def ls(
    client: Client,
    node: Annotated[str | None, typer.Argument(help="By default, the identity.")] = None,
    as_json: AsJson = False,
) -> None:
    """List a node's skills, with what each one runs. For another's, see `anet card`."""
    folder = _folder(client, node) if node else current_identity(client.home)
    skills = await client.daemon.market.skills(folder.identity().aid)
    if as_json:
        return print_json([{"id": name, **s.model_dump(mode="json")} for name, s in skills.items()])
    rows = (
        [name, f"{skill.price:,}", "peers" if skill.allow_only else "all", _backend(skill)]
        for name, skill in skills.items()
    )
    empty = f"{folder.alias} has no skills; `anet skill add` offers one."
    return print_table(["SKILL", "PRICE", "FOR", "RUNS"], rows, empty)


@app.command()
@app.command("remove", hidden=True)
@with_client
async def rm(client: Client, node: NodeName, name: SkillName, yes: Yes = False) -> None:
    """Stop offering a skill, and forget its definition."""
    folder, change = _folder(client, node), build(SkillChange, id=name, skill=None)
    confirm(f"Remove the skill {name} of {folder.alias}?", yes)
    await client.daemon.market.change_skill(folder.identity().aid, change)
    note(f"{folder.alias} no longer offers {name}.")


def _folder(client: Client, node: str) -> NodeFolder:
    return named_folder(client.home, node, "skills are kept on the machine that runs the node")


def _backend(skill: Skill) -> str:
    return skill.url or shlex.join(skill.command)


def _program(name: str) -> str:
    """Find the program's absolute path now, as the daemon has a different PATH and directory."""
    if found := shutil.which(name):
        return str(Path(found).absolute())
    raise AnetError(
        Reason.PROGRAM_MISSING,
        f"The program {name!r} was not found; name an executable file, with its arguments as "
        "separate words.",
    )


def _warn_of_files_left_behind(folder: NodeFolder, skill: Skill) -> None:
    workdir = read_model(folder.config_file, NodeConfig).workdir
    for word in skill.command[1:]:
        # `Path.is_file` raises on a word too long for a name, such as a script.
        if os.path.isfile(word) and (workdir / word).resolve() != Path(word).resolve():  # noqa: PTH113
            note(f"The skill runs in {workdir}; if {word} means the file here, give its full path.")
