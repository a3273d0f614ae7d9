"""The client for accounts, networks and tokens. It shares routes with CommHub's clients."""

from hub.client.http import Connection, reads_answers, segment
from hub.protocol.accounts.models import (
    Account,
    AccountList,
    AuditFilter,
    AuditPage,
    HubUser,
    Invite,
    Login,
    Member,
    Network,
    NetworkChange,
    NewInvite,
    NewNetwork,
    NewSendToken,
    NewToken,
    NewUser,
    PasswordChange,
    Role,
    SignedIn,
    TokenInfo,
)
from hub.protocol.accounts.storage import Cleared, Quota


@reads_answers
class AccountsClient:
    def __init__(self, connection: Connection) -> None:
        self._hub = connection

    async def register(self, user: NewUser) -> SignedIn:
        return await self._hub.post(SignedIn, "/api/auth/register", user)

    async def login(self, login: Login) -> SignedIn:
        return await self._hub.post(SignedIn, "/api/auth/login", login)

    async def add_machine(self, invite_code: str, machine: str) -> SignedIn:
        body = {"invite_code": invite_code, "machine": machine}
        return await self._hub.post(SignedIn, "/api/auth/machine", body)

    async def logout(self) -> None:
        await self._hub.request("POST", "/api/auth/logout")

    async def user(self) -> HubUser:
        return HubUser.model_validate((await self._hub.request("GET", "/api/auth/me"))["user"])

    async def change_password(self, change: PasswordChange) -> tuple[str, int]:
        """Change the password. Return the new token and the number of revoked tokens."""
        changed = await self._hub.request("POST", "/api/auth/password", change)
        return changed["token"], changed["revoked"]

    async def tokens(self) -> list[TokenInfo]:
        found = await self._hub.request("GET", "/api/auth/tokens")
        return [TokenInfo.model_validate(token) for token in found["tokens"]]

    async def create_token(self, token: NewToken) -> tuple[str, str]:
        """Create a token. Return its id and its secret."""
        issued = await self._hub.request("POST", "/api/auth/tokens", token)
        return issued["token_id"], issued["token"]

    async def create_send_token(self, token: NewSendToken) -> tuple[str, str]:
        issued = await self._hub.request("POST", "/api/auth/send-token", token)
        return issued["token_id"], issued["token"]

    async def create_worker_token(self, network_id: str, alias: str) -> str:
        body = {"network_id": network_id, "node_name": alias}
        return str((await self._hub.request("POST", "/api/auth/node-token", body))["token"])

    async def revoke_token(self, token_id: str) -> None:
        await self._hub.request("DELETE", f"/api/auth/tokens/{segment(token_id)}")

    async def networks(self) -> list[Network]:
        found = await self._hub.request("GET", "/api/networks")
        return [Network.model_validate(network) for network in found["networks"]]

    async def create_network(self, network: NewNetwork) -> str:
        return str((await self._hub.request("POST", "/api/networks", network))["network_id"])

    async def change_network(self, network_id: str, change: NetworkChange) -> None:
        await self._hub.request("PUT", _path(network_id), change)

    async def delete_network(self, network_id: str) -> None:
        await self._hub.request("DELETE", _path(network_id))

    async def join_network(self, invite_code: str) -> str:
        joined = await self._hub.request("POST", "/api/networks/join", {"invite_code": invite_code})
        return str(joined["network_id"])

    async def members(self, network_id: str) -> list[Member]:
        found = await self._hub.request("GET", _path(network_id, "members"))
        return [Member.model_validate(member) for member in found["members"]]

    async def set_role(self, network_id: str, user_id: str, role: Role) -> None:
        await self._hub.request("PUT", _path(network_id, "members", user_id), {"role": role})

    async def remove_member(self, network_id: str, user_id: str) -> None:
        await self._hub.request("DELETE", _path(network_id, "members", user_id))

    async def invites(self, network_id: str) -> list[Invite]:
        found = await self._hub.request("GET", _path(network_id, "invites"))
        return [Invite.model_validate(invite) for invite in found["invites"]]

    async def create_invite(self, network_id: str, invite: NewInvite) -> str:
        return str(
            (await self._hub.request("POST", _path(network_id, "invite"), invite))["invite_code"]
        )

    async def revoke_invite(self, network_id: str, invite_id: str) -> None:
        await self._hub.request("DELETE", _path(network_id, "invites", invite_id))

    async def audit_log(self, wanted: AuditFilter) -> AuditPage:
        return await self._hub.get(AuditPage, "/api/audit-log", **wanted.model_dump())

    async def own(self) -> Account:
        return await self._hub.get(Account, "/v1/account")

    async def clear_uploads(self, cids: list[str] | None = None) -> Cleared:
        """Remove all uploads that no task uses, or only those of one failed send."""
        body = {"cids": cids}
        return await self._hub.post(Cleared, "/v1/uploads/clear", body)

    async def all(self) -> AccountList:
        return await self._hub.get(AccountList, "/v1/accounts")

    async def set_quota(self, user: str, quota: Quota) -> Account:
        changed = await self._hub.request("PUT", f"{_account(user)}/quota", {"quota": quota})
        return Account.model_validate(changed)

    async def set_default_quota(self, quota: Quota) -> None:
        await self._hub.request("PUT", "/v1/default-quota", {"quota": quota})

    async def disable(self, user: str) -> Account:
        return await self._hub.post(Account, f"{_account(user)}/disable")

    async def enable(self, user: str) -> Account:
        return await self._hub.post(Account, f"{_account(user)}/enable")

    async def delete(self, user: str) -> Account:
        return Account.model_validate(await self._hub.request("DELETE", _account(user)))

    async def assign_aid(self, aid: str, user: str) -> None:
        await self._hub.request("POST", f"{_account(user)}/aids", {"aid": aid})


def _account(user: str) -> str:
    return f"/v1/accounts/{segment(user)}"


def _path(*parts: str) -> str:
    return "/api/networks/" + "/".join(map(segment, parts))
