"""Validate a node's settings, and build its config and runtime."""

import contextlib
import os
import shutil
from itertools import chain, count
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from node.config.folder import NodeFolder
from node.config.models import HUB_SERVER, NodeConfig, NodeDraft, NodeSettings
from node.home import Home
from node.runtimes.base import Interactive, Runtime
from node.runtimes.catalog import RuntimeInfo, runtime_info
from node.runtimes.support.environment import agent_environment
from node.workspace.worktree import add_worktree, discard_worktree

_FOR_TOOLS = ("my_setup", "mcp_servers", "allowed_tools", "skip_permissions")


def define(home: Home, alias: str, draft: NodeDraft) -> NodeConfig:
    info = runtime_info(draft.runtime)
    _check_fit(info, draft)
    workdir = _choose_workdir(home, alias, draft)
    settings = draft.model_dump(include=set(NodeSettings.model_fields))
    settings["url"] = draft.url or info.default_url
    if info.runs_program:
        # The daemon may have been started long ago, from a shell with another PATH.
        search_path = draft.variables.get("PATH", draft.search_path)
        program = _find_program(info, draft, search_path, [draft.cwd, workdir])
        settings["command"] = [program, *draft.command[1:]]
    config = NodeConfig(**settings, workdir=workdir)
    complete = config.resolved(draft.secrets)
    runtime = info.load(complete)
    if draft.resume:
        if draft.worktree:
            raise AnetError(
                Reason.INVALID_INPUT,
                "A conversation goes on in the folder where it began; leave --worktree out.",
            )
        adopter = _require_interactive(runtime, config, "has no conversations of its own to adopt")
        adopter.require_conversation(draft.resume, agent_environment(complete))
    if draft.worktree:
        tree, workdir = add_worktree(_named_folder(draft), home.work / alias, alias)
        return config.model_copy(update={"worktree": tree, "workdir": workdir})
    if workdir.is_relative_to(home.work):
        workdir.mkdir(parents=True, exist_ok=True)
    return config


def undefine(draft: NodeDraft, config: NodeConfig) -> None:
    """Remove what `define` made, for a node that never ran."""
    if config.worktree:
        discard_worktree(config.worktree)
    elif config.workdir != _named_folder(draft):
        with contextlib.suppress(OSError):  # Whatever has been put there since is kept.
            config.workdir.rmdir()


def prepare(home: Home, config: NodeConfig) -> Runtime:
    """Load a node's runtime. Check the config again, since it or its paths may have changed."""
    info = runtime_info(config.runtime)
    _check_fit(info, config)
    _check_workdir(home, config.workdir.resolve())
    require_place(config)
    return info.load(config)


def definition_fault(home: Home, folder: NodeFolder) -> str | None:
    """Return why a node could not start now, if so, without starting it."""
    try:
        prepare(home, folder.resolved_config())
    except AnetError as error:
        return error.message
    return None


def require_place(config: NodeConfig) -> None:
    """Check that the node's working directory and its program exist."""
    _require_folder(config.workdir)
    if (info := runtime_info(config.runtime)).runs_program:
        search_path = config.variables.get("PATH", os.environ.get("PATH", os.defpath))
        _find_program(info, config, search_path, [config.workdir])


def interactive(home: Home, config: NodeConfig) -> Interactive:
    return _require_interactive(prepare(home, config), config, "has no screen to attach to")


def _require_interactive(runtime: Runtime, config: NodeConfig, lack: str) -> Interactive:
    if not isinstance(runtime, Interactive):
        raise AnetError(
            Reason.INVALID_INPUT,
            f"The runtime `{config.runtime}` {lack}; use a node of Claude Code or Codex for this.",
        )
    return runtime


def _check_fit(info: RuntimeInfo, settings: NodeSettings) -> None:
    problem = None
    if info.needs_command and not settings.command:
        problem = "needs a program to run; name it after `--`, as in `-- wc -l`"
    elif info.needs_model and not settings.model:
        problem = "needs a model; name one with --model"
    elif settings.command and not info.runs_program:
        problem = "runs no program; leave the command out, or use the runtime `command`"
    elif info.needs_url and not settings.url:
        problem = "needs the agent's address; name it with --url"
    elif settings.url and not (info.default_url or info.needs_url):
        problem = "takes no URL; leave it out, or use the runtime `openai`, `a2a` or `agent-url`"
    elif settings.provider and not info.takes_provider:
        problem = "takes no provider; leave it out, or use the runtime `claude-code-cli`"
    elif settings.system_prompt and not info.markdown:
        problem = "has no model to give a system prompt to; leave it out"
    elif not info.has_tools and (given := [n for n in _FOR_TOOLS if getattr(settings, n)]):
        problem = f"runs no tools of its own, so `{given[0]}` would do nothing; leave it out"
    elif HUB_SERVER in settings.mcp_servers:
        problem = f"has an MCP server called {HUB_SERVER!r} already; give yours another name"
    if problem:
        raise AnetError(Reason.INVALID_INPUT, f"The runtime `{info.name}` {problem}.")


def _choose_workdir(home: Home, alias: str, draft: NodeDraft) -> Path:
    if draft.workdir is None and _exposes_home(home, draft.cwd.resolve()):
        # A node of the same name, since renamed or deleted, may have left its files there.
        folders = (home.work / f"{alias}-{number}" for number in count(2))
        return next(folder for folder in chain([home.work / alias], folders) if not folder.exists())
    _check_workdir(home, _named_folder(draft))
    return _named_folder(draft)


def _named_folder(draft: NodeDraft) -> Path:
    return (draft.cwd / os.path.expanduser(draft.workdir or ".")).resolve()  # noqa: PTH111


def _exposes_home(home: Home, workdir: Path) -> bool:
    inside = workdir.is_relative_to(home.path) and not workdir.is_relative_to(home.work)
    return inside or home.path.is_relative_to(workdir)


def _check_workdir(home: Home, workdir: Path) -> None:
    if _exposes_home(home, workdir):
        raise AnetError(
            Reason.INVALID_INPUT,
            f"An agent working in {workdir} could edit the keys and settings in {home.path}; "
            "choose a project's folder instead.",
        )
    _require_folder(workdir)


def _require_folder(workdir: Path) -> None:
    if not os.path.isdir(workdir):  # noqa: PTH112 (Path.is_dir raises on an over-long name)
        raise AnetError(
            Reason.INVALID_INPUT,
            f"The working directory {workdir} is not a folder; create it, or choose another.",
        )


def _find_program(
    info: RuntimeInfo, settings: NodeSettings, search_path: str, folders: list[Path]
) -> str:
    name = settings.command[0] if settings.command else info.program or ""
    candidates = [str(folder / name) for folder in folders] if os.sep in name else [name]
    for candidate in candidates:
        if found := shutil.which(candidate, path=search_path):
            return str(folders[0] / found)
    if any(character.isspace() for character in name):
        advice = "no shell splits it, so give the program and its arguments as separate words"
    else:
        advice = info.install_hint or "install it, or give the full path of an executable file"
    raise AnetError(Reason.PROGRAM_MISSING, f"The program {name!r} was not found; {advice}.")
