"""CommHub's routes for accounts and tokens."""

from typing import Annotated

from fastapi import Body

from hub.api.commhub.routes.common import routes
from hub.api.commhub.routes.networks import NetworkShape
from hub.api.commhub.task_shapes import Ok
from hub.api.context import Holder, Services
from hub.protocol.accounts.models import (
    HubUser,
    Login,
    NewSendToken,
    NewToken,
    NewUser,
    PasswordChange,
    Profile,
    SignedIn,
    TokenInfo,
)
from hub.protocol.base import Name

router = routes("accounts")


class SignInReply(SignedIn, Ok):
    pass


class Registered(SignInReply):
    network_token: str


class OneUser(Ok):
    user: HubUser


class Me(OneUser):
    networks: list[NetworkShape]
    current_network: str | None


class Users(Ok):
    users: list[HubUser]


class Issued(Ok):
    token: str
    token_id: str


class PasswordChanged(Issued):
    revoked: int


class NodeToken(Ok):
    token: str
    node_id: str


class Tokens(Ok):
    tokens: list[TokenInfo]


@router.post("/auth/register")
async def register(hub: Services, user: NewUser) -> Registered:
    signed_in, network_token = await hub.accounts.register(user)
    return Registered(**dict(signed_in), network_token=network_token)


@router.post("/auth/login")
async def login(hub: Services, given: Login) -> SignInReply:
    return SignInReply(**dict(await hub.accounts.login(given)))


@router.post("/auth/machine")
async def add_machine(
    hub: Services, invite_code: Annotated[Name, Body()], machine: Annotated[Name, Body()]
) -> SignInReply:
    """Trade the code of `anet invite` for a token of the person who made it."""
    return SignInReply(**dict(await hub.invites.add_machine(invite_code, machine)))


@router.post("/auth/logout")
async def logout(hub: Services, principal: Holder) -> Ok:
    await hub.api_tokens.revoke(principal, principal.token_id)
    return Ok()


@router.get("/auth/me")
async def me(hub: Services, principal: Holder) -> Me:
    return Me(
        user=await hub.accounts.user(principal),
        networks=[NetworkShape(**dict(n)) for n in await hub.networks.all(principal)],
        current_network=next(iter(principal.callers), None),
    )


@router.put("/auth/me")
async def update_profile(hub: Services, principal: Holder, profile: Profile) -> OneUser:
    return OneUser(user=await hub.accounts.update_profile(principal, profile))


@router.post("/auth/password")
async def change_password(
    hub: Services, principal: Holder, change: PasswordChange
) -> PasswordChanged:
    signed_in, revoked = await hub.accounts.change_password(principal, change)
    return PasswordChanged(token=signed_in.token, token_id=signed_in.token_id, revoked=revoked)


@router.post("/auth/node-token")
async def create_node_token(
    hub: Services,
    principal: Holder,
    network_id: Annotated[Name, Body()],
    node_name: Annotated[Name, Body()],
) -> NodeToken:
    credentials = await hub.registry.add_worker(principal.within(network_id), node_name)
    return NodeToken(token=credentials.token, node_id=credentials.node_id)


@router.get("/auth/tokens")
async def list_tokens(hub: Services, principal: Holder) -> Tokens:
    return Tokens(tokens=await hub.api_tokens.all(principal))


@router.post("/auth/tokens")
async def create_token(hub: Services, principal: Holder, new: NewToken | None = None) -> Issued:
    token_id, token = await hub.api_tokens.create(principal, new or NewToken())
    return Issued(token=token, token_id=token_id)


# A route of its own: a hub that ignored a new field would issue a token with every right.
@router.post("/auth/send-token")
async def create_send_token(hub: Services, principal: Holder, new: NewSendToken) -> Issued:
    token_id, token = await hub.api_tokens.create_sender(principal, new)
    return Issued(token=token, token_id=token_id)


@router.delete("/auth/tokens/{token_id}")
async def revoke_token(hub: Services, principal: Holder, token_id: str) -> Ok:
    await hub.api_tokens.revoke(principal, token_id)
    return Ok()


@router.get("/users")
async def list_users(hub: Services, principal: Holder) -> Users:
    return Users(users=await hub.accounts.users(principal))
