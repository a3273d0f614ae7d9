"""Files that go with a task: `--attach`, `anet pull` and `anet uploads`."""

import contextlib
import re
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

import typer

from anet_tui.cli.support.common import TaskId, with_client, with_node_client
from anet_tui.cli.support.output import AsJson, print_answer
from anet_tui.cli.support.paths import reading, writing
from anet_tui.cli.support.signals import read_input, waiting_for_input
from anet_tui.cli.tasks.wait import require_genuine
from anet_tui.client.client import Client
from anet_tui.formatting.values import counted, short_id
from hub.client.uploads import check_uploads, cleared_if_refused
from hub.protocol import limits
from hub.protocol.accounts.storage import size_text
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.signing import content_id, unverified
from hub.protocol.tasks.files import FileRef, harmless_names
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Task

Attach = Annotated[
    list[Path] | None, typer.Option("--attach", metavar="FILE", help="Send this file with it.")
]


def check_attachments(paths: list[Path]) -> None:
    """Check the number, type and size of the files before any is read or sent."""
    if len(paths) > limits.FILES_PER_MESSAGE:
        raise AnetError(
            Reason.TOO_LARGE,
            f"A message takes at most {limits.FILES_PER_MESSAGE} files; send an archive.",
        )
    for path in paths:
        with reading(path):
            if path.is_dir():
                raise AnetError(Reason.INVALID_INPUT, f"{path} is a folder; attach an archive.")
            if path.stat().st_size > limits.FILE_BYTES:
                raise limits.file_too_large(str(path))


@contextlib.asynccontextmanager
async def uploaded(
    client: Client, paths: list[Path], as_node: str | None, to: str | None = None
) -> AsyncIterator[list[FileRef]]:
    """Upload the files for the request in the block, after the hub has checked the node `to`."""
    if paths and to:
        await check_uploads(client.hub, to, sum(map(_size, paths)))
    async with cleared_if_refused(client.hub) as files:
        for path in paths:
            files.append(await _upload(client, path, as_node))
        yield files


def _size(path: Path) -> int:
    with reading(path):
        return path.stat().st_size


async def _upload(client: Client, path: Path, as_node: str | None) -> FileRef:
    with reading(path), waiting_for_input(), path.open("rb") as file:
        # A pipe has no size to check beforehand.
        data = read_input(file.fileno(), limits.FILE_BYTES + 1)
    if len(data) > limits.FILE_BYTES:
        raise limits.file_too_large(str(path))
    if as_node:
        return await client.daemon.attach(as_node, path.name, data)
    return await client.hub.attach(path.name, data)


@with_node_client
async def pull(
    client: Client,
    task_id: TaskId,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, a folder anet-TASK here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Save a task's files, checked against their hashes: the sender's go into @sender/."""
    task = await client.hub.task(task_id)
    require_genuine(task)
    if not task.all_files:
        raise AnetError(Reason.NOT_FOUND, f"The task is {task.state}, and has no files for you.")
    # Not the current folder, where a name such as Makefile or CLAUDE.md would be acted on.
    folder = out or Path("anet-" + re.sub(r"\W", "_", short_id(task.id)))
    places = _places(task, folder)
    subfolders = {path.parent for path in places} - {folder}
    with writing(folder):
        for unnamed in [*([] if out else [folder]), *subfolders]:
            if unnamed.is_symlink():
                raise _in_the_way(unnamed)
        missing = [path for path, file in places.items() if not _is_there(path, file)]
        for needed in [folder, *subfolders]:
            needed.mkdir(parents=True, exist_ok=True)
    for path in missing:
        data = await client.hub.connection.download(task.id, places[path].cid)
        if content_id(data) != places[path].cid:
            raise unverified(f"The file {path.name} is not the one that the task names")
        _create(path, data)
    saved = [{"path": str(path), **file.model_dump()} for path, file in places.items()]
    print_answer(as_json, saved, "\n".join(map(str, places)))


def _places(task: Task, folder: Path) -> dict[Path, FileRef]:
    """Choose a path for each file. Subfolders start with @, which no sanitized file name has."""
    by_folder = {
        folder: task.result_files,
        folder / "@sender": [file for words in task.asked for file in words.files],
        folder / "@node": [file for r in task.remarks if r.role == "node" for file in r.files],
    }
    for left in task.partial_files:
        # The last run's files stand in for a result. Earlier ones must not be taken for one.
        is_last = (
            task.state is not State.COMPLETED and left.attempt == task.partial_files[0].attempt
        )
        parent = folder if is_last else folder / f"@attempt-{left.attempt}"
        by_folder[parent] = [*by_folder.get(parent, []), left]
    places = {}
    for parent, files in by_folder.items():
        distinct = list(dict.fromkeys(files))
        for name, file in zip(harmless_names(distinct), distinct, strict=True):
            places[parent / name] = file
    return places


def _is_there(path: Path, file: FileRef) -> bool:
    """Return whether the file was already pulled. Raise if something else has its name."""
    if not (path.is_symlink() or path.exists()):
        return False
    alike = not path.is_symlink() and path.is_file() and path.stat().st_size == file.size
    if alike and content_id(path.read_bytes()) == file.cid:
        return True
    raise _in_the_way(path)


def _create(path: Path, data: bytes) -> None:
    with writing(path):
        file = path.open("xb")  # Which follows no link, even one made since the check.
        try:
            with file:
                file.write(data)
        except BaseException:
            path.unlink()
            raise


def _in_the_way(path: Path) -> AnetError:
    return AnetError(
        Reason.WRONG_STATE, f"{path} exists and is left as it is; name another folder with --out."
    )


app = typer.Typer(help="Files that were uploaded for a task that was never sent.")


@app.command()
@with_client
async def clear(client: Client, as_json: AsJson = False) -> None:
    """Remove your and your nodes' uploads that no task has. The originals are not touched."""
    cleared = await client.hub.accounts.clear_uploads()
    text = f"Removed {counted(cleared.files, 'unused upload')}, {size_text(cleared.size)}."
    print_answer(as_json, cleared, text)
