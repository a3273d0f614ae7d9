"""From a plugin's notification to a message. The protocol names no key of `meta`; custom does."""

import hashlib
import json
import re
import uuid

from channels.platform import Address, Json, Said, User
from node.runtimes.quoting import well_formed

NOBODY = "anonymous"
"""The sender of all that names none, such as a webhook's events."""

_SENDER_IDS = ("user_id", "sender_id", "open_id", "user", "sender", "from")
_SENDER_NAMES = ("user", "user_name", "sender_name", "sender")
_KEY = re.compile(r"[A-Za-z0-9_]{1,64}")


def said_in(params: Json) -> Said:
    given = params.get("meta")
    pairs = given.items() if isinstance(given, dict) else ()
    meta = {key: _text(value) for key, value in pairs if _KEY.fullmatch(key) and value is not None}
    text = _text(params.get("content") or "")
    sender = _first(meta, _SENDER_IDS) or NOBODY
    name = _first(meta, _SENDER_NAMES) or sender
    chat = meta.get("chat_id") or sender
    in_group = "group" in meta.get("chat_type", "").lower() or meta.get("is_group") == "true"
    # A plugin may repeat what it has not seen answered, and gives an edit its message's id.
    identity = json.dumps([chat, meta.get("message_id") or str(uuid.uuid4()), text])
    return Said(
        id=hashlib.sha256(identity.encode()).hexdigest(),
        address=Address(chat=chat),
        title=meta.get("chat_name") or (chat if in_group else name),
        private=not in_group and sender != NOBODY,
        sender=User(id=sender, name=name),
        text=text,
        facts=meta | {"chat_id": chat},
    )


def _first(meta: dict[str, str], keys: tuple[str, ...]) -> str | None:
    return next(filter(None, map(meta.get, keys)), None)


def _text(value: object) -> str:
    return well_formed(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
