"""Wire models of users, networks, roles and tokens. The field names are CommHub's."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from hub.protocol.accounts.storage import Storage
from hub.protocol.base import Model, Name, Stamp

MEMBER_INVITE, MACHINE_INVITE = "inv", "mch"

Username = Annotated[
    str,
    StringConstraints(
        pattern="^[A-Za-z0-9_\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3-]{2,50}$"
    ),
]
Secret = Annotated[str, Field(min_length=1, max_length=256, repr=False)]
Label = Annotated[str, StringConstraints(max_length=200)]


class Role(StrEnum):
    VIEWER = "viewer"
    MEMBER = "member"
    ADMIN = "admin"
    OWNER = "owner"

    def includes(self, other: "Role") -> bool:
        return _RANK[self] >= _RANK[other]


_RANK = {role: rank for rank, role in enumerate(Role)}


class Whoami(Model):
    user_id: str
    username: str
    hub_admin: bool
    network_id: str
    network: str
    role: Role


class Profile(Model):
    display_name: Label | None = None
    email: Label | None = None


class HubUser(Profile):
    user_id: str
    username: str
    role: Literal["admin", "user"] = Field(description="On the hub, not in a network.")
    created_at: Stamp


class Account(Storage):
    """A user and their storage use."""

    user_id: str
    username: str
    hub_admin: bool
    disabled: bool
    nodes: int
    sponsor: str | None = Field(description="Whose invite led to it, unless the hub's admin's.")
    created_at: Stamp


class AccountList(Model):
    accounts: list[Account]
    default_quota: int | None


class AidAssignment(Model):
    aid: Name


class Login(Model):
    username: Name
    password: Secret


class NewUser(Profile):
    username: Username
    password: Secret
    invite_code: Name | None = Field(None, description="Also joins that invite's network.")


class PasswordChange(Model):
    old_password: Secret
    new_password: Secret


class SignedIn(Model):
    user: HubUser
    token: str = Field(repr=False)
    token_id: str
    network_id: str | None


class NewNetwork(Model):
    name: Name
    description: Annotated[str, StringConstraints(max_length=1_000)] | None = None


class NetworkChange(Model):
    name: Name | None = None
    open_content: bool | None = Field(None, description="Let every member read every task.")


class Network(Model):
    network_id: str
    network_name: str
    owner_id: str
    description: str | None
    open_content: bool
    member_role: Role
    created_at: Stamp
    updated_at: Stamp


class Member(Model):
    user_id: str
    username: str
    display_name: str | None
    role: Role
    joined_at: Stamp


class NewInvite(Model):
    role: Role = Role.MEMBER
    max_uses: int = Field(1, ge=-1, le=1_000_000, description="-1 for no limit.")
    expires_days: float | None = Field(None, gt=0, le=3_650)
    machine: bool = Field(False, description="Signs a machine in as its maker: once, for an hour.")


class Invite(Model):
    invite_id: str
    network_id: str
    role: Role | None = Field(description="Absent for a machine of its maker's own.")
    created_by: str
    created_by_id: str
    max_uses: int
    uses: int
    expires_at: Stamp | None
    created_at: Stamp


class NewToken(Model):
    name: Name = "api"
    network_id: Name | None = Field(None, description="Confines the token to one network.")


class NewSendToken(Model):
    """A request for a token that sends to one node, and reads and cancels only its own tasks."""

    name: Name
    network_id: Name
    node: Name


class TokenInfo(Model):
    token_id: str
    name: str
    scope: Literal["user", "network", "full", "send"]
    send_to: str | None = Field(None, description="The node, for the scope `send`.")
    network_id: str | None
    last_used_at: Stamp | None
    created_at: Stamp
    current: bool = Field(False, description="Whether this very request used it.")


class AuditFilter(Model):
    action: Name | None = None
    user_id: Name | None = None
    network_id: Name | None = None
    limit: int = Field(50, ge=1)
    cursor: Name | None = None


class AuditRow(Model):
    id: int
    user_id: str | None
    username: str | None
    action: str
    target_type: str | None
    target_id: str | None
    detail: str | None
    ip: str | None
    network_id: str | None
    created_at: Stamp

    @property
    def seq(self) -> int:
        return self.id


class AuditPage(Model):
    logs: list[AuditRow]
    next_cursor: str | None
