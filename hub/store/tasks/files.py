"""SQL for files, each stored once under its hash, and for uploads that no task uses yet."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hub.protocol.accounts.storage import Cleared
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.files import FileRef
from hub.store.accounts.quotas import Allowance, allowance_of
from hub.store.engines.base import Engine, Queries, Transaction

_OF_A_BUSY_NODE = """EXISTS (
    SELECT 1 FROM nodes n JOIN task_counts c ON c.of_id = n.id
    WHERE n.aid = uploader_id AND c.state = 'running' AND c.count > 0)"""


class Uploader(NamedTuple):
    id: str
    user_id: str


def not_uploaded(file: FileRef) -> AnetError:
    return AnetError(Reason.NOT_FOUND, f"You have not uploaded {file.name!r}; upload it first.")


async def take_files(tx: Transaction, files: Sequence[FileRef]) -> Counter[str]:
    """Attach files, keeping them until pruned. Return the upload bytes used, by account."""
    used: Counter[str] = Counter()
    for file in sorted(files, key=lambda file: file.cid):  # Writes lock their rows in one order.
        if not await tx.update(
            "files", {"attached": True, "uploaded_at": time.time()}, cid=file.cid
        ):
            raise not_uploaded(file)
        for row in await tx.all(
            "DELETE FROM uploads WHERE cid = :cid RETURNING user_id, size", cid=file.cid
        ):
            used[row["user_id"]] += row["size"]
    return used


async def remove_uploads(tx: Transaction, condition: str, **values: object) -> Cleared:
    """Remove uploads, and their files unless a task or another uploader uses them."""
    removed = await tx.all(f"DELETE FROM uploads WHERE {condition} RETURNING cid, size", **values)
    for row in removed:
        await tx.execute(
            """DELETE FROM files WHERE cid = :cid AND NOT attached
               AND NOT EXISTS (SELECT 1 FROM uploads WHERE cid = :cid)""",
            cid=row["cid"],
        )
    return Cleared(files=len(removed), size=sum(row["size"] for row in removed))


async def _unused(db: Queries, uploader: Uploader, cid: str) -> tuple[int, int]:
    """Return the size of the uploader's other unused uploads, and of `cid` if it is one."""
    (row,) = await db.all(
        """SELECT coalesce(sum(CASE WHEN cid <> :cid THEN size END), 0) AS others,
                  coalesce(sum(CASE WHEN cid = :cid THEN size END), 0) AS same
           FROM uploads WHERE user_id = :user_id AND uploader_id = :id""",
        cid=cid,
        **uploader._asdict(),
    )
    return int(row["others"]), int(row["same"])


class FileStore:
    def __init__(self, db: Engine) -> None:
        self._db = db

    async def add(
        self,
        cid: str,
        data: bytes,
        uploader: Uploader,
        check: Callable[[Allowance, int, int], None],
        is_result: bool,
    ) -> None:
        """Store an upload. `check` gets the allowance, other unused bytes, and added bytes."""
        async with self._db.write() as tx:
            others, same = await _unused(tx, uploader, cid)
            check(await allowance_of(tx, uploader.user_id), others, len(data) - same)
            if not is_result:
                self._db.take_room(len(data))
            if not await tx.update("files", {"uploaded_at": time.time()}, cid=cid):
                await tx.insert(
                    "files", {"cid": cid, "uploaded_at": time.time(), "size": len(data)}
                )
                await tx.insert("file_contents", {"cid": cid, "data": data})
            await tx.execute(
                "INSERT INTO file_uploaders VALUES (:cid, :id) ON CONFLICT DO NOTHING",
                cid=cid,
                id=uploader.id,
            )
            await tx.execute(
                """INSERT INTO uploads AS u VALUES (:cid, :id, :user_id, :size, 1)
                   ON CONFLICT (cid, uploader_id) DO UPDATE SET sends = u.sends + 1""",
                cid=cid,
                size=len(data),
                **uploader._asdict(),
            )

    async def unused_size(self, uploader: Uploader) -> int:
        return (await _unused(self._db, uploader, ""))[0]

    async def missing(self, files: Sequence[FileRef], uploader_id: str) -> list[FileRef]:
        """Return the files the uploader has not uploaded. Renew the rest against cleanup."""
        async with self._db.write() as tx:
            return [
                file
                for file in files
                if not await tx.execute(
                    """UPDATE files SET uploaded_at = :now
                       WHERE cid = :cid AND size = :size
                       AND EXISTS (SELECT 1 FROM file_uploaders
                                   WHERE cid = :cid AND uploader_id = :id)""",
                    cid=file.cid,
                    size=file.size,
                    now=time.time(),
                    id=uploader_id,
                )
            ]

    async def read(self, cid: str) -> bytes:
        (row,) = await self._db.all("SELECT data FROM file_contents WHERE cid = :cid", cid=cid)
        return bytes(row["data"])

    async def clear(self, user_id: str, uploader_id: str | None, cids: list[str] | None) -> Cleared:
        """Remove unused uploads of an account, or of one uploader, or of one failed send."""
        theirs = "user_id = :user_id" + (" AND uploader_id = :id" if uploader_id else "")
        keys = {"user_id": user_id, "id": uploader_id}
        async with self._db.write() as tx:
            if cids is None:  # A busy node's may be those of a result on its way.
                return await remove_uploads(tx, f"{theirs} AND NOT {_OF_A_BUSY_NODE}", **keys)
            for cid in cids:  # Another send may be about to use the same file.
                await tx.execute(
                    f"UPDATE uploads SET sends = sends - 1 WHERE cid = :cid AND {theirs}",
                    cid=cid,
                    **keys,
                )
            return await remove_uploads(tx, f"{theirs} AND sends <= 0", **keys)

    async def drop_unattached(self, before: float) -> None:
        async with self._db.write() as tx:
            old = "(SELECT uploaded_at FROM files WHERE files.cid = uploads.cid) < :at"
            await remove_uploads(tx, old, at=before)
