"""Convert an `aginx.toml` file to node settings."""

import os
import re
import shlex
import tomllib
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

from pydantic import ConfigDict, Field

from hub.protocol.base import Model, Name, check_alias
from hub.protocol.errors import AnetError, Reason
from node.config.models import Argument, VariableName
from node.home_files import read_document
from node.project.commhub import ProjectNode, is_token
from node.project.locations import is_agent_file
from node.runtimes.command.options import SESSION_ID, Access, CliOptions, Dialect

_TIMEOUT_SECONDS = 120
_SHELL = re.compile(r"[;|&$`<>]")
_SKIPPING = re.compile(
    r"--(?:allow-)?dangerously-[\w-]+|--yolo|--full-auto|--yes-always|--always-approve"
    r"|--auto-approve|--allow-all[\w-]*|--trust-all-tools"
    r"|(?:--permission-mode|--approval-mode|--sandbox|-s|--ask-for-approval|-a)"
    r"[ =](?:bypassPermissions|acceptEdits|yolo|auto_edit|danger-full-access|never)"
    r"""|(?:approval_policy|sandbox_mode)=["']?(?:never|danger-full-access)["']?"""
)
_YOLO_AS_Y = ("gemini", "qwen")  # To other programs, such as npx, `-y` means something else.


class _Table(Model):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)


class _Output(_Table):
    """The output options, which are also accepted when misplaced under `[command]`."""

    output: str | None = None
    output_dir: Argument | None = None


class _Command(_Output):
    path: Argument | None = None
    args: list[Argument] = []
    env: dict[VariableName, Argument] = Field({}, repr=False)
    env_remove: list[Argument] = []


class _Resume(_Table):
    resume_args: list[Argument] = []
    session_id_path: Argument | None = None


class _Session(_Resume, _Output):
    resume: _Resume = _Resume()


class AgentFile(_Output):
    id: Name
    name: Name
    agent_type: Name
    description: Argument = ""
    version: str | float = ""
    access: Access | None = None
    timeout: float = Field(_TIMEOUT_SECONDS, gt=0)
    folder: Argument | None = None
    command: _Command | None = None
    session: _Session = _Session()

    @classmethod
    def read(cls, file: Path) -> "AgentFile":
        return read_document(file, cls, lambda content: tomllib.loads(content.decode("utf-8-sig")))

    def ignored(self) -> list[str]:
        tables = {"": self, "command.": self.command, "session.": self.session}
        return [f"{at}{key}" for at, t in tables.items() if t for key in t.model_extra or ()]


def read_agent(file: Path, others: Sequence[Path] = ()) -> ProjectNode:
    """Read an agent file. Without `[command]`, use that of the file in `others` its type names."""
    stated = AgentFile.read(file)
    model, folder = stated, file.parent
    if stated.command is None:
        model, folder = _named(stated.agent_type, others) or (stated, folder)
    command = model.command or _Command()
    words = [_program(file, command.path, model.agent_type, folder), *command.args]
    notes: list[str] = []
    options = _options(stated, model, command, notes)
    if texts := [word for word in command.args if _SHELL.search(word)]:
        notes.append(f"no shell runs it, so {shlex.quote(texts[0])} is passed as plain text")
    env = {f"env.{name}": value for name, value in command.env.items() if not is_token(name)}
    settings: dict[str, Any] = {
        "workdir": os.path.realpath(_beside(file.parent, stated.folder or ".")),
        "runtime": "command",
        "command": words,
        "turn_timeout": (stated if "timeout" in stated.model_fields_set else model).timeout,
        "cli": options.model_dump(exclude_defaults=True),
        **env,
    }
    left_out = [*stated.ignored(), *(f"env.{name}" for name in command.env if is_token(name))]
    flags = _skipping(words[0], [*command.args, *options.resume_args])
    return ProjectNode(file, check_alias(stated.id), settings, {}, set(), left_out, notes, flags)


def _named(agent_id: str, files: Sequence[Path]) -> tuple[AgentFile, Path] | None:
    for file in filter(is_agent_file, files):
        try:
            other = AgentFile.read(file)
        except AnetError:
            continue
        if other.id == agent_id and other.command:
            return other, file.parent
    return None


def _program(file: Path, path: str | None, agent_type: str, folder: Path) -> str:
    if not path and agent_type == "process":
        raise AnetError(
            Reason.BAD_CONFIG, f"{file} names no program; give it a `path` under [command]."
        )
    program = path or agent_type
    return _beside(folder, program) if os.sep in program else program


def _beside(folder: Path, path: str) -> str:
    return str(folder / os.path.expanduser(path))  # noqa: PTH111


def _options(
    stated: AgentFile, model: AgentFile, command: _Command, notes: list[str]
) -> CliOptions:
    def first(key: str, *tables: _Table) -> Any:
        return next(filter(None, (getattr(table, key) for table in tables)), None)

    outputs = (stated, stated.session, model, command, model.session)
    resumes = (stated.session, stated.session.resume, model.session, model.session.resume)
    output = first("output", *outputs) or _inferred(command.args)
    if output not in get_args(Dialect):
        notes.append(f"`output` is not one of {', '.join(get_args(Dialect))}, so it counts as raw")
        output = "raw"
    resume_args, id_path = first("resume_args", *resumes) or [], first("session_id_path", *resumes)
    if resume_args and output == "raw" and not id_path:
        notes.append(
            f"nothing in its output gives {SESSION_ID}, so every turn starts afresh; "
            "set `output`, or `session_id_path` under [session]"
        )
    return CliOptions(
        output=output,
        resume_args=resume_args,
        session_id_path=id_path,
        env_remove=command.env_remove,
        output_dir=first("output_dir", *outputs),
        name=stated.name,
        description=stated.description or None,
        agent_type=stated.agent_type,
        access=stated.access,
    )


def _inferred(args: list[str]) -> Dialect:
    if "--output-format=stream-json" in args or ("--output-format", "stream-json") in pairwise(
        args
    ):
        return "claude-stream-json"
    return "codex-exec-json" if "exec" in args and "--json" in args else "raw"


def _skipping(program: str, args: list[str]) -> list[str]:
    short = ["-y"] if "-y" in args and Path(program).name in _YOLO_AS_Y else []
    return list(dict.fromkeys([*_SKIPPING.findall(" ".join(args)), *short]))
