"""Make a channel's database safe to use after it is restored from a backup.

Since the backup, the original may have answered waiting messages, sent queued ones and revoked
users' access.
"""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path

from channels.chats import open_chat, revoke_chat
from channels.incoming.inbox import unhandled
from channels.platform import Said
from hub.sqlite.database import Database
from hub.sqlite.migrations import load_migrations
from hub.sqlite.salvage import Salvage
from hub.sqlite.writer import Row, SqliteTransaction

_RESTORED = "anet was restored from a backup."
_NOT_PASSED_ON = (
    _RESTORED + " Your message “{}” was waiting then, and may have run since, so it is not "
    "passed on again. If you got no answer, send it once more."
)
_NOT_PRESSED = f"{_RESTORED} A button that you pressed just before that has no further effect."
_PERHAPS_REPEATED = f"{_RESTORED} You may have had the last of the messages above before."
_QUOTED_CHARACTERS = 80
_HEARD = "standing IN ('owner', 'admitted')"
_TABLES = ("inbox", "people", "turns", "lines", "outbox")


@dataclass
class RestoredChannel:
    held_back: int = 0
    """Messages that were not passed on, and whose writers are told so."""
    revoked: list[str] = field(default_factory=list)
    heard: list[str] = field(default_factory=list)
    """The people who are let in."""
    compared: bool = False
    """Whether the replaced database could be read."""


async def prepare_restored(
    file: Path, replaced: Path | None, *, replaced_is_newer: bool, keep_queue: bool
) -> RestoredChannel:
    """Prepare a restored database. `replaced` is the same bot's database in the old home."""
    done = RestoredChannel()
    with Salvage.open(replaced, *_TABLES) if replaced else contextlib.nullcontext() as old:
        opening = Database.open(file, load_migrations("channels"), readers=0)
        async with opening as db, db.write() as tx:
            if old and replaced_is_newer:
                done.revoked = await _revoke_again(tx, old)
                await _drop_what_was_sent(tx, old)
            heard = await tx.all(f"SELECT * FROM people WHERE {_HEARD} ORDER BY since")
            done.heard, done.compared = list(map(_named, heard)), old is not None
            if done.revoked or not keep_queue:
                await tx.execute("DELETE FROM pairing")  # It may have been used.
            if not keep_queue:
                done.held_back = await _hold_back(tx)
                if old is None:
                    for row in await tx.all("SELECT DISTINCT chat FROM outbox"):
                        await _owe(tx, row["chat"], _PERHAPS_REPEATED)
    return done


async def _revoke_again(tx: SqliteTransaction, old: Salvage) -> list[str]:
    """Give each user the lower of their two access levels. A former owner loses all access."""
    revoked = []
    for person in await tx.all(f"SELECT * FROM people WHERE {_HEARD} ORDER BY since"):
        then = old.one("SELECT standing FROM people WHERE id = :id", id=person["id"])
        standing = then["standing"] if then else "asking"
        if standing in ("owner", person["standing"]):
            continue
        revoked.append(_named(person))
        await tx.update("people", {"standing": standing}, id=person["id"])
        if person["standing"] == "owner":
            await tx.execute("DELETE FROM prompts")
        if person["chat"]:
            await revoke_chat(tx, person["chat"])
    # Also those who are new since: a plugin's channel lets in whomever it has not refused.
    for person in old.rows("SELECT * FROM people WHERE standing = 'refused'"):
        await tx.execute(
            """INSERT INTO people (id, name, standing, since) VALUES (:id, :name, 'refused', :since)
            ON CONFLICT (id) DO UPDATE SET standing = 'refused'""",
            **person,
        )
    return revoked


async def _drop_what_was_sent(tx: SqliteTransaction, old: Salvage) -> None:
    for arrival in old.rows("SELECT id, at FROM inbox"):  # The service may deliver them again.
        await tx.execute("INSERT OR IGNORE INTO inbox (id, at) VALUES (:id, :at)", **arrival)
    for parcel in await tx.all("SELECT outbox.*, at FROM outbox JOIN lines ON lines.id = line"):
        line = old.one("SELECT delivery FROM lines WHERE id = :line AND at = :at", **parcel)
        if line is None:
            continue
        if later := old.one("SELECT pieces_sent FROM outbox WHERE id = :id", **parcel):
            await tx.update("outbox", later, id=parcel["id"])
        else:
            await tx.update("lines", line, id=parcel["line"])
            await tx.execute("DELETE FROM outbox WHERE id = :id", **parcel)
    for turn in await tx.all("SELECT * FROM turns WHERE task_id IS NOT NULL"):
        there = "chat = :chat AND task_id = :task_id"
        last = old.one(
            f"SELECT delivery FROM lines WHERE {there} AND role = 'agent' ORDER BY id DESC", **turn
        )
        is_open = old.one(f"SELECT 1 FROM turns WHERE {there}", **turn)
        if last == {"delivery": "sent"} and not is_open:
            await tx.execute("DELETE FROM turns WHERE id = :id", **turn)
            await tx.execute("DELETE FROM drafts WHERE turn = :id", **turn)


async def _hold_back(tx: SqliteTransaction) -> int:
    """Drop messages not yet sent to the hub, and tell their senders. Return the count."""
    unsent = await tx.all(
        f"""SELECT turns.chat, text FROM turns JOIN lines ON lines.id = line
        JOIN people ON people.id = turns.person
        WHERE turns.task_id IS NULL AND {_HEARD} ORDER BY turns.id"""
    )
    owed = [(turn["chat"], _not_passed_on(turn["text"])) for turn in unsent]
    for arrival in await unhandled(tx):
        heard = f"SELECT * FROM people WHERE id = :id AND {_HEARD}"
        if (person := await tx.one(heard, id=arrival.sender.id)) is None:
            continue
        if isinstance(arrival, Said):
            await open_chat(tx, arrival.address, arrival.title, arrival.private)
            owed.append((arrival.address.key, _not_passed_on(arrival.text)))
        elif person["chat"]:
            owed.append((person["chat"], _NOT_PRESSED))
    await tx.execute("DELETE FROM turns WHERE task_id IS NULL")
    await tx.execute("UPDATE inbox SET body = NULL WHERE body IS NOT NULL")
    for chat, text in owed:
        await _owe(tx, chat, text)
    return len(owed)


async def _owe(tx: SqliteTransaction, chat: str, text: str) -> None:
    await tx.insert("unposted", {"chat": chat, "text": text})


def _not_passed_on(text: str) -> str:
    words = " ".join(text.split()) or "a file"
    cut = words if len(words) <= _QUOTED_CHARACTERS else f"{words[:_QUOTED_CHARACTERS]}…"
    return _NOT_PASSED_ON.format(cut)


def _named(person: Row) -> str:
    who = f"{person['name']} ({person['id']})" if person["name"] else person["id"]
    return f"{who} as {'owner' if person['standing'] == 'owner' else 'a user'}"
