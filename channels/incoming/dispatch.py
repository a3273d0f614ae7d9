"""Handle an incoming message as a pairing code, an access request, a command or a task."""

from collections.abc import Callable
from dataclasses import dataclass

from channels.chats import Chats, TranscriptEntry, open_chat
from channels.context import Context
from channels.incoming.commands import Commands, command_in
from channels.incoming.inbox import handling
from channels.incoming.people import People, resembles_a_code
from channels.incoming.tasks import ChatTasks
from channels.models import Person
from channels.outgoing.outbox import Outbox
from channels.platform import Address, Said
from hub.protocol.errors import AnetError
from hub.sqlite.writer import SqliteTransaction

_WRONG_CODE = "Someone sent a pairing code that is wrong or old; `anet channel pair` gives another."


@dataclass(eq=False, repr=False)
class Dispatcher:
    _context: Context
    _people: People
    _chats: Chats
    _outbox: Outbox
    _turns: ChatTasks
    _on_paired: Callable[[], None]

    async def receive(self, said: Said) -> None:
        if self._context.platform.vouches:
            await self._people.admit_vouched(said.sender.id)
        reply = await self._command_reply(said)
        async with handling(self._context, said) as tx:
            person = await self._people.find(tx, said.sender.id)
            owner = await self._people.owner(tx)
            if await self._people.pair(tx, said):
                if owner and owner.id != said.sender.id:
                    await self._turns.revoke(tx, owner)
                await self._greet_owner(tx, said)
            elif person and person.heard:
                await self._hear(tx, said, person, reply)
            elif person is None or person.standing == "asking":
                await self._note_request(tx, said, person)
                if owner is None and resembles_a_code(said):
                    self._context.note_error(_WRONG_CODE)

    async def _command_reply(self, said: Said) -> str | None:
        """Run the message's command, if any. It waits for the hub, so use no transaction."""
        if (command := command_in(said)) is None:
            return None
        person = await self._people.find(self._context.database, said.sender.id)
        if person is None or not person.heard:
            return None
        return await Commands(self._context, self._chats, self._turns).run(command, said, person)

    async def _hear(
        self, tx: SqliteTransaction, said: Said, person: Person, reply: str | None
    ) -> None:
        chat = said.address.key
        await self._people.recognize(tx, said)
        await self._open(tx, said)
        text = said.text or (f"({said.unreadable})" if said.unreadable else "")
        files = [upload.name for upload in said.uploads]
        entry = TranscriptEntry(text, "person", said.sender.name, files=files, person=person.id)
        line = await self._chats.write(tx, chat, entry, "received")
        row = await self._chats.get(tx, chat)
        if row["problem"]:  # Whoever writes has stopped blocking the bot.
            tx.on_commit(lambda: self._outbox.wake(chat))
        if reply is None and not row["taken_over"]:
            reply = await self._pass_on(tx, said, person, line)
        if reply:
            await self._outbox.post(tx, chat, TranscriptEntry(reply))

    async def _pass_on(
        self, tx: SqliteTransaction, said: Said, person: Person, line: int
    ) -> str | None:
        if said.unreadable:
            return f"The agent cannot take {said.unreadable}; send text, a photo or a document."
        if not (said.text.strip() or said.uploads):
            return "Say what the agent should do."
        try:
            await self._turns.begin(tx, said, person, line)
        except AnetError as error:
            return error.message
        return None

    async def _greet_owner(self, tx: SqliteTransaction, said: Said) -> None:
        await self._open(tx, said)
        greeting = (
            f"Paired: you are this bot's owner. What you write goes to {self._context.config.node}"
            ", and agents' requests come here. /help lists the commands."
        )
        await self._outbox.post(tx, said.address.key, TranscriptEntry(greeting))
        tx.on_commit(self._on_paired)

    async def _note_request(self, tx: SqliteTransaction, said: Said, known: Person | None) -> None:
        """Record an access request. Reply only once and never in a group, to prevent floods."""
        if known:
            if known.first_words == "/start":  # Which the app sent for them.
                await self._people.note_words(tx, said)
        elif await self._people.note_request(tx, said) and said.private:
            await self._open(tx, said)
            notice = (
                "This bot is private, and your message has reached no agent. Its operator sees "
                f"that you ask to be admitted; your id is {said.sender.id}. If the bot is yours, "
                "send the code that `anet channel pair` prints."
            )
            await self._outbox.post(tx, said.address.key, TranscriptEntry(notice))

    async def _open(self, tx: SqliteTransaction, said: Said) -> None:
        await open_chat(tx, said.address, said.title, said.private)
        if said.private and said.address.topic:  # What is meant for the person goes to no topic.
            await open_chat(tx, Address(chat=said.address.chat), said.sender.name, True)
