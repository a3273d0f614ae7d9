"""The methods that read the agents' files."""

import asyncio
import base64
import contextlib
import mimetypes
import os
import stat

from hub.protocol.agent_url.frames import Code, Frame, RpcError
from hub.protocol.limits import MIB
from node.gateway.context import CallContext, Params
from node.gateway.folders import AllowedFolders

_FILE_BYTES = 10 * MIB
_ENTRIES = 50_000


class FolderParams(Params):
    path: str | None = None


class FileParams(Params):
    path: str


async def list_directory(context: CallContext, asked: FolderParams) -> Frame:
    return await asyncio.to_thread(_listing, context.allowed_folders(), asked.path or "~")


async def read_file(context: CallContext, asked: FileParams) -> Frame:
    return await asyncio.to_thread(_content, context.allowed_folders(), asked.path)


def _listing(allowed: AllowedFolders, path: str) -> Frame:
    if allowed.is_top(path):
        roots = {name: root for name, root in allowed.roots.items() if root.is_dir()}
        return {"path": "~", "entries": [_entry(name, root.stat()) for name, root in roots.items()]}
    folder, entries = allowed.resolve(path), []
    with allowed.open(folder) as descriptor:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise RpcError(Code.BAD_PATH, "That is a file; use `readFile`.")
        names = sorted(os.listdir(descriptor))  # noqa: PTH208
        if len(names) > _ENTRIES:
            raise RpcError(Code.TOO_LARGE, f"That folder has over {_ENTRIES:,} entries.")
        for name in names:
            with contextlib.suppress(OSError, RpcError):  # Gone, or a link that leads outside.
                found = os.lstat(name, dir_fd=descriptor)
                if stat.S_ISLNK(found.st_mode):
                    found = allowed.resolve(str(folder / name)).lstat()
                entries.append(_entry(name, found))
    return {"path": as_text(folder), "entries": entries}


def _entry(name: str, found: os.stat_result) -> Frame:
    return {
        "name": as_text(name),
        "type": "directory" if stat.S_ISDIR(found.st_mode) else "file",
        "size": found.st_size,
        "modified": int(found.st_mtime),
        "isHidden": name.startswith("."),
    }


def _content(allowed: AllowedFolders, path: str) -> Frame:
    file = allowed.resolve(path)
    with allowed.open(file) as descriptor:
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise RpcError(Code.BAD_PATH, "That is a folder; use `listDirectory`.")
        with os.fdopen(descriptor, "rb", closefd=False) as opened:
            data = opened.read(_FILE_BYTES + 1)
    if len(data) > _FILE_BYTES:
        raise RpcError(Code.TOO_LARGE, f"That file is over the limit of {_FILE_BYTES // MIB} MiB.")
    return {
        "name": as_text(file.name),
        "size": len(data),
        "content": base64.b64encode(data).decode(),
        "mimeType": mimetypes.guess_type(file.name)[0] or "application/octet-stream",
    }


def as_text(path: str | os.PathLike[str]) -> str:
    """Decode a path for JSON, replacing any invalid bytes."""
    return os.fsencode(path).decode(errors="replace")
