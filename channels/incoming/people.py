"""A channel's users, their access and owner pairing. By default nobody has access."""

import re
import secrets
import time
from datetime import UTC, datetime

from channels.context import Context
from channels.models import Pairing, Person, Standing
from channels.platform import Said
from hub.sqlite.database import Queries
from hub.sqlite.writer import SqliteTransaction
from hub.support.clock import SKEW_SECONDS, latest_now

PAIRING_SECONDS = 3600
OPEN_REQUESTS = 100
_FIRST_WORDS = 500
_CODE_LENGTH = 10
_UNMISTAKABLE = "23456789ABCDEFGHJKLMNPQRSTUVWXYZ"


class People:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def all(self) -> list[Person]:
        rows = await self._context.database.all("SELECT * FROM people ORDER BY since")
        return [Person.model_validate(row) for row in rows]

    async def find(self, queries: Queries, user_id: str) -> Person | None:
        row = await queries.one("SELECT * FROM people WHERE id = :id", id=user_id)
        return Person.model_validate(row) if row else None

    async def has_access(self, queries: Queries, user_id: str) -> bool:
        person = await self.find(queries, user_id)
        return person is not None and person.heard

    async def owner(self, queries: Queries) -> Person | None:
        row = await queries.one("SELECT * FROM people WHERE standing = 'owner'")
        return Person.model_validate(row) if row else None

    async def owner_chat(self, queries: Queries) -> str | None:
        owner = await self.owner(queries)
        return owner.chat if owner else None

    async def set_standing(self, tx: SqliteTransaction, user_id: str, standing: Standing) -> None:
        await tx.execute(
            """INSERT INTO people (id, standing, since) VALUES (:id, :standing, :now)
            ON CONFLICT (id) DO UPDATE SET standing = :standing, first_words = NULL""",
            id=user_id,
            standing=standing,
            now=time.time(),
        )
        tx.on_commit(self._context.changed)

    async def admit_vouched(self, user_id: str) -> None:
        async with self._context.database.write() as tx:
            person = await self.find(tx, user_id)
            if person is None or person.standing == "asking":
                await self.set_standing(tx, user_id, "admitted")

    async def recognize(self, tx: SqliteTransaction, said: Said) -> None:
        await tx.execute(
            "UPDATE people SET name = :name, chat = coalesce(:chat, chat) WHERE id = :id",
            id=said.sender.id,
            name=said.sender.name,
            chat=said.address.chat if said.private else None,
        )

    async def note_request(self, tx: SqliteTransaction, said: Said) -> bool:
        """Record an access request. Return False if too many are pending."""
        if len(await tx.all("SELECT 1 FROM people WHERE standing = 'asking'")) >= OPEN_REQUESTS:
            self._context.note_error(
                f"{OPEN_REQUESTS} strangers wait to be admitted, and further ones go unheard; "
                "admit or refuse them."
            )
            return False
        await self.set_standing(tx, said.sender.id, "asking")
        await self.note_words(tx, said)
        await self.recognize(tx, said)
        return True

    async def note_words(self, tx: SqliteTransaction, said: Said) -> None:
        words = said.text or f"({said.unreadable or 'a file'})"
        if len(words) > _FIRST_WORDS:
            words = f"{words[:_FIRST_WORDS]}…"
        await tx.update("people", {"first_words": words}, id=said.sender.id)
        tx.on_commit(self._context.changed)

    async def pairing(self, queries: Queries) -> Pairing | None:
        row = await queries.one(
            "SELECT * FROM pairing WHERE expires_at > :now AND expires_at <= :furthest",
            now=time.time(),
            furthest=latest_now() + PAIRING_SECONDS + SKEW_SECONDS,  # Or the clock was ahead.
        )
        return self._pairing(row["code"], row["expires_at"]) if row else None

    async def offer_pairing(self) -> Pairing:
        code = "".join(secrets.choice(_UNMISTAKABLE) for _ in range(_CODE_LENGTH))
        expires_at = time.time() + PAIRING_SECONDS
        async with self._context.database.write() as tx:
            await tx.execute("DELETE FROM pairing")
            await tx.insert("pairing", {"code": code, "expires_at": expires_at})
        self._context.changed()
        return self._pairing(code, expires_at)

    async def pair(self, tx: SqliteTransaction, said: Said) -> bool:
        """Make the sender the owner if they sent the pairing code. Return whether they did.

        The previous owner is removed, since they may have lost their phone.
        """
        pairing = await self.pairing(tx)
        typed = said.text.upper().removeprefix("/START").removeprefix("/PAIR").strip()
        if not (pairing and secrets.compare_digest(typed.encode(), pairing.code.encode())):
            return False
        await tx.execute("DELETE FROM pairing")
        if not said.private:
            self._context.note_error(
                "The pairing code was sent in a group, and is void; get another with "
                "`anet channel pair`, and send it to the bot alone."
            )
            return False
        await tx.execute("DELETE FROM people WHERE standing = 'owner'")
        await tx.execute("DELETE FROM prompts")  # The new owner is told of them afresh.
        await self.set_standing(tx, said.sender.id, "owner")
        await self.recognize(tx, said)
        return True

    def _pairing(self, code: str, expires_at: float) -> Pairing:
        link = self._context.platform.pairing_link(self._context.config.bot, code)
        return Pairing(code=code, link=link, expires_at=datetime.fromtimestamp(expires_at, UTC))


def resembles_a_code(said: Said) -> bool:
    typed = re.fullmatch(r"(/start |/pair )?([A-Z0-9]+)", said.text.strip())
    return typed is not None and abs(len(typed[2]) - _CODE_LENGTH) <= 1
