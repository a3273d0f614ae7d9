"""What a caller may do, based on their token or else on the gateway's access mode."""

from dataclasses import dataclass
from typing import Literal

from hub.protocol.tasks.guests import Guest
from node.runtimes.command.options import Access

ANONYMOUS = "anonymous"
"""The account of everyone without a token."""

_FOR_ANY_TOKEN = {"initialize", "ping", "listAgents"}
_CONVERSATIONS = {
    "prompt",
    "sessions/list",
    "listConversations",
    "listSessions",
    "getMessages",
    "deleteConversation",
}
SYSTEM = {"listDirectory", "readFile", "bindDevice", "discoverAgents", "registerAgent"}
METHODS = _FOR_ANY_TOKEN | _CONVERSATIONS | SYSTEM
OTHER_NAMES = {"agents/list": "listAgents"}

_WITHOUT_TOKEN = {
    "private": {"initialize", "bindDevice"},
    "protected": {"bindDevice", *_FOR_ANY_TOKEN},
    "public": {"bindDevice", *_FOR_ANY_TOKEN, *_CONVERSATIONS},
}


def open_to_all(method: str, access: Access) -> bool:
    return method in _WITHOUT_TOKEN[access]


@dataclass(frozen=True)
class GatewayCaller:
    id: str
    name: str
    standing: Literal["owner", "admitted", "stranger"]
    aids: frozenset[str] = frozenset()
    methods: frozenset[str] = frozenset()
    sys: bool = False

    @classmethod
    def stranger(cls, origin: str) -> "GatewayCaller":
        return cls(origin, origin, "stranger")

    @property
    def authenticated(self) -> bool:
        return self.standing != "stranger"

    @property
    def account(self) -> str:
        """The owner of the caller's conversations. Anonymous callers rely on secret ids."""
        return self.id if self.authenticated else ANONYMOUS

    def may_call(self, method: str, access: Access) -> bool:
        if not self.authenticated:
            return open_to_all(method, access)
        named = method in self.methods or not self.methods
        return method in _FOR_ANY_TOKEN or (named and (self.sys or method not in SYSTEM))

    def reaches(self, aid: str) -> bool:
        return aid in self.aids or not self.aids

    def as_guest(self, folder: str | None) -> Guest:
        return Guest(
            source="gateway", id=self.id, name=self.name, standing=self.standing, folder=folder
        )
