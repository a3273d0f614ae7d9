"""The identity behind a request: a token's holder (`Principal`), in one network (`Caller`)."""

from dataclasses import dataclass
from enum import StrEnum

from hub.protocol.accounts.models import Role, Whoami
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.work import RUN_TOKEN
from hub.store.messages import Mailbox


class TokenKind(StrEnum):
    USER = "utok"
    NODE = "ntok"
    API = "atok"
    SEND = "stok"
    RUN = RUN_TOKEN


@dataclass(frozen=True)
class CallingRun:
    """The task that an agent is working on."""

    task_id: str
    context_id: str


@dataclass(frozen=True)
class Caller:
    """A token's holder within one network, with their role there."""

    token_id: str
    user_id: str
    username: str
    hub_admin: bool
    network_id: str
    network: str
    role: Role
    open_content: bool
    node_id: str | None
    alias: str | None
    aid: str | None
    as_of: int
    """The bus's count of revocations when these rights were read."""
    label: str | None = None
    """What a person's script has asked to be shown as."""
    run: CallingRun | None = None
    """Set for an agent, which has its node's name but few of its rights."""
    send_to: str | None = None
    """Set for a token that only sends to the node with this id. It is a sender of its own."""

    @property
    def name(self) -> str:
        return self.alias or self.label or self.username

    @property
    def sender_id(self) -> str:
        return self.token_id if self.send_to else self.aid or self.node_id or self.user_id

    @property
    def mailbox(self) -> Mailbox:
        return Mailbox(self.network_id, self.user_id, self.node_id)

    def whoami(self) -> Whoami:
        self.require_person()
        return Whoami.model_validate(self, from_attributes=True)

    def as_node(self) -> str:
        """Return the calling node's id. Raise if the caller is not a node."""
        if self.node_id is None or self.alias is None or self.run:
            raise AnetError(Reason.NODE_TOKEN_REQUIRED, "Only a node may do this; use its token.")
        return self.node_id

    def require_person(self, role: Role = Role.VIEWER) -> None:
        """Raise unless the caller is a user, with at least this role."""
        if self.node_id is not None:
            raise node_token_refused()
        if self.send_to:
            raise send_token_refused()
        self.require_role(role)

    def require_role(self, role: Role) -> None:
        if not self.role.includes(role):
            raise AnetError(
                Reason.PERMISSION_DENIED,
                f"This needs the role {role} in {self.network}, and yours is {self.role}; "
                "ask the network's owner.",
            )


@dataclass(frozen=True)
class Principal:
    """A token's holder, with a `Caller` for each network that the token can access."""

    token_id: str
    kind: TokenKind
    user_id: str
    username: str
    hub_admin: bool
    confined_to: str | None
    callers: dict[str, Caller]
    """By network id, oldest membership first."""

    def within(self, network_id: str | None = None) -> Caller:
        """Return the caller in the given network, or by default in the holder's first one."""
        caller = self.callers.get(network_id or next(iter(self.callers), ""))
        if caller is None:
            raise AnetError(
                Reason.NETWORK_DENIED,
                "This token does not reach that network.",
                case="other_network",
            )
        return caller

    def require_person(self) -> None:
        if self.kind in (TokenKind.NODE, TokenKind.RUN):
            raise node_token_refused()
        if self.kind is TokenKind.SEND:
            raise send_token_refused()

    def require_account(self) -> None:
        """Require an account-wide token, so that a one-network token cannot get a wider one."""
        self.require_person()
        if self.confined_to:
            raise AnetError(
                Reason.PERMISSION_DENIED,
                "This token is for one network, not for the account.",
                case="network_token",
            )

    def require_hub_admin(self) -> None:
        self.require_account()
        if not self.hub_admin:
            raise AnetError(Reason.PERMISSION_DENIED, "Only the hub's admin may do this; ask them.")


def node_token_refused() -> AnetError:
    return AnetError(
        Reason.PERMISSION_DENIED, "A node's token acts as that node alone; use your own token."
    )


def send_token_refused() -> AnetError:
    return AnetError(
        Reason.PERMISSION_DENIED,
        "This token only sends to the node that it was made for, and reads and cancels what it "
        "has sent; use another for anything else.",
    )
