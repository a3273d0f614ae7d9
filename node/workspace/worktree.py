"""A git worktree of a node's own, so that several nodes can work on one repository."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.models import Diff
from hub.support.open_files import ran_out
from node.config.models import Worktree

# The agent can write to the tree, so nothing that is found there may make git run a program.
_GIT = (
    "git",
    "-c",
    "core.hooksPath=/dev/null",
    "-c",
    "core.fsmonitor=false",
    "-c",
    "core.quotePath=false",
)
_SECONDS = 120
_LEFT_DETACHED = re.compile(r"^checkout: moving from ([0-9a-f]{40,64}) to ", re.MULTILINE)


def _git(folder: Path, *arguments: str, git_dir: Path | None = None, **env: str) -> str:
    place = [f"--git-dir={git_dir}", f"--work-tree={folder}"] if git_dir else []
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            [*_GIT, "-C", str(folder), *place, *arguments],
            env=inherited | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        missing = AnetError(Reason.PROGRAM_MISSING, f"git did not run ({error}); check it.")
        raise ran_out(error) or missing from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise AnetError(
            Reason.INVALID_INPUT,
            f"git failed in {folder} ({said}); a worktree needs a repository with a commit.",
        )
    return os.fsdecode(done.stdout).removesuffix("\n")


def add_worktree(project: Path, path: Path, alias: str) -> tuple[Worktree, Path]:
    """Add a worktree under an unused name. Return it and its counterpart of `project`."""
    repository = Path(_git(project, "rev-parse", "--show-toplevel"))
    head = _git(repository, "rev-parse", "--verify", "HEAD")
    branches = _git(repository, "branch", "--format=%(refname:lstrip=2)").casefold().splitlines()
    stem = alias.replace(".", "-")  # Git forbids some uses of a dot.
    for suffix in ("", *(f"-{number}" for number in range(2, 1_000))):
        branch, folder = f"anet/{stem}{suffix}", path.with_name(path.name + suffix)
        if branch.casefold() not in branches and not folder.exists():
            break
    try:
        _git(repository, "worktree", "add", "-b", branch, str(folder))
        git_dir = Path(_git(folder, "rev-parse", "--absolute-git-dir"))
        workdir = folder / project.relative_to(repository)
        workdir.mkdir(parents=True, exist_ok=True)
    except Exception:
        # Git makes the branch first, and keeps it when the checkout fails.
        with contextlib.suppress(AnetError):
            _git(repository, "worktree", "remove", "--force", "--force", str(folder))
        with contextlib.suppress(AnetError):
            _git(repository, "update-ref", "-d", f"refs/heads/{branch}", head)
        raise
    return Worktree(repository=repository, path=folder, git_dir=git_dir, branch=branch), workdir


def discard_worktree(tree: Worktree) -> None:
    """Force-remove a worktree that no agent has used, and its branch."""
    _git(tree.repository, "worktree", "remove", "--force", str(tree.path))
    _git(tree.repository, "branch", "-D", tree.branch)


def remove_worktree(tree: Worktree) -> str | None:
    """Remove a worktree and its branch, unless work would be lost. Then return a notice."""
    with contextlib.suppress(AnetError):
        # Ignored files count too: an agent's notes or data may be among them.
        untidy = _git(
            tree.path, "status", "--porcelain", "--ignored", "-unormal", git_dir=tree.git_dir
        )
        head = _git(tree.path, "rev-parse", "HEAD", git_dir=tree.git_dir)
        # Commits made on no branch, and then left, are known to the worktree's reflog alone.
        moves = _git(tree.path, "reflog", "--format=%gs", git_dir=tree.git_dir)
        tips = [head, tree.branch, *set(_LEFT_DETACHED.findall(moves))]
        if not untidy and not _git(tree.repository, "rev-list", "-1", *tips, "^HEAD"):
            _git(tree.repository, "worktree", "remove", str(tree.path))
            _git(tree.repository, "branch", "-d", tree.branch)
            return None
    return (
        f"Its worktree {tree.path} and branch {tree.branch} are kept, since they may hold work "
        "that is not merged; `git worktree remove` discards them."
    )


def snapshot(tree: Worktree) -> str:
    """Return a git tree id for all current files, without changing the agent's index."""
    with tempfile.TemporaryDirectory() as scratch:
        index = str(Path(scratch) / "index")
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(tree.git_dir / "index", index)  # Its timestamps spare git the unchanged.
        _git(tree.path, "add", "--all", git_dir=tree.git_dir, GIT_INDEX_FILE=index)
        return _git(tree.path, "write-tree", git_dir=tree.git_dir, GIT_INDEX_FILE=index)


def diff_since(tree: Worktree, before: str) -> Diff | None:
    after = snapshot(tree)
    if after == before:
        return None
    compare = ("diff-tree", "-r", "--find-renames", before, after)
    summary = _git(tree.repository, *compare, "--shortstat").strip()
    with tempfile.NamedTemporaryFile() as file:
        _git(tree.repository, *compare, "--patch", f"--output={file.name}")
        patch = file.read(limits.TEXT_BYTES + 1)
    whole = patch.decode(errors="replace") if len(patch) <= limits.TEXT_BYTES else None
    return Diff(branch=tree.branch, summary=summary, patch=whole)
