"""Files, stored once each under their hash."""

import time
from collections.abc import Callable, Sequence

from hub.protocol.files import FileRef
from hub.store.engine import Database


class FileStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def add(
        self, cid: str, data: bytes, uploader_id: str, check: Callable[[int], None], is_result: bool
    ) -> None:
        """`check` is shown how many bytes this uploader has left unattached."""
        async with self._db.write() as tx:
            (loose,) = await tx.all(
                """SELECT coalesce(sum(size), 0) AS size FROM files JOIN file_uploaders USING (cid)
                   WHERE NOT attached AND uploader_id = :id AND cid <> :cid""",
                id=uploader_id,
                cid=cid,
            )
            check(loose["size"])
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
                id=uploader_id,
            )

    async def attach(self, files: Sequence[FileRef], uploader_id: str) -> list[FileRef]:
        """Keeps them until they are pruned, and returns any that this uploader has not uploaded."""
        async with self._db.write() as tx:
            return [
                file
                for file in files
                if not await tx.execute(
                    """UPDATE files SET attached = TRUE, uploaded_at = :now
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

    async def drop_unattached(self, before: float) -> None:
        async with self._db.write() as tx:
            await tx.execute(
                "DELETE FROM files WHERE NOT attached AND uploaded_at < :at", at=before
            )
