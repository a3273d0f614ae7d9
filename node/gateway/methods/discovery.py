"""The methods that find `aginx.toml` files in the agents' folders, and make nodes of them."""

import asyncio
from pathlib import Path

from pydantic import Field

from hub.protocol.agent_url.frames import Code, Frame, RpcError
from hub.protocol.errors import AnetError
from node.gateway.context import CallContext, Params
from node.gateway.folders import AllowedFolders
from node.gateway.methods.files import as_text
from node.home import Home
from node.project.aginx import AgentFile, read_agent
from node.project.apply import apply_import
from node.project.locations import SCAN_DEPTH, is_agent_file, scan
from node.project.plan import ImportPlan, imported_from, plan_import


class Discover(Params):
    path: str | None = None
    max_depth: int = Field(SCAN_DEPTH, ge=0, le=20)


class Register(Params):
    config_path: str


async def discover_agents(context: CallContext, asked: Discover) -> Frame:
    home, allowed = context.gateway.fleet.home, context.allowed_folders()
    return await asyncio.to_thread(_discover, home, allowed, asked.path or "~", asked.max_depth)


async def register_agent(context: CallContext, asked: Register) -> Frame:
    """Import an `aginx.toml`. Only the paired device, not a client, can approve changes."""
    fleet, allowed = context.gateway.fleet, context.allowed_folders()
    file = allowed.resolve(asked.config_path)
    if not (is_agent_file(file) and file.is_file()):
        raise RpcError(Code.BAD_PARAMS, "That is no aginx.toml; `discoverAgents` finds them.")
    try:
        plan = await asyncio.to_thread(_plan, fleet.home, allowed, file)
    except AnetError as error:
        raise RpcError(Code.BAD_PARAMS, error.message) from None
    if plan.changes:
        if context.caller.standing != "owner" or plan.skipping_flags:
            raise RpcError(
                Code.REFUSED,
                "The operator has to see that command first; "
                f"ask them to run `anet node import {as_text(file)}`.",
            )
        # A folder outside would widen what the file methods reach.
        allowed.resolve(str(plan.request.approval.settings["workdir"]))
        await apply_import(fleet, plan.request)
    return {"agentId": plan.alias, "success": True, **context.agent(plan.alias).described()}


def _plan(home: Home, allowed: AllowedFolders, file: Path) -> ImportPlan:
    others = _files(allowed, list(allowed.roots.values()), SCAN_DEPTH)
    return plan_import(home, file, imported_from(home), False, others)


def _files(allowed: AllowedFolders, folders: list[Path], depth: int) -> list[Path]:
    found = dict.fromkeys(file for folder in folders for file in scan(folder, depth))
    return [f for f in found if any(f.is_relative_to(root) for root in allowed.roots.values())]


def _discover(home: Home, allowed: AllowedFolders, path: str, depth: int) -> Frame:
    top = allowed.is_top(path)
    folders = list(allowed.roots.values()) if top else [allowed.resolve(path)]
    files, imported = _files(allowed, folders, depth), imported_from(home)
    agents = [_described(file, files) | {"registered": file in imported} for file in files]
    return {"scanPath": "~" if top else as_text(folders[0]), "agents": agents}


def _described(file: Path, others: list[Path]) -> Frame:
    stated, settings, problem = None, {}, None
    try:
        stated = AgentFile.read(file)
        settings = read_agent(file, others).settings
    except AnetError as error:
        problem = as_text(error.message)
    folder = as_text(file.parent)
    return {
        "id": stated.id if stated else as_text(file.parent.name),
        "name": stated.name if stated else as_text(file.parent.name),
        "agentType": stated.agent_type if stated else "",
        "version": str(stated.version) if stated else "",
        "description": stated.description if stated else "",
        "command": settings.get("command"),
        "configPath": as_text(file),
        "projectDir": folder,
        "path": folder,
        "available": problem is None,
        "error": problem,
    }
