"""The table of method handlers, and the methods for sign-in, ping and listing agents."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, Field, StringConstraints

from hub.protocol.agent_url.frames import Code, Frame, RpcError
from node.gateway.context import CallContext, Params
from node.gateway.methods import discovery, files, history

_SERVER = {"name": "anet", "version": version("anet-tui")}


class Initialize(Params):
    meta_token: object = Field(None, validation_alias=AliasChoices(AliasPath("_meta", "authToken")))
    auth_token: object = None
    token: object = None


class Bind(Params):
    pair_code: str
    device_name: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)
    ]


async def initialize(context: CallContext, asked: Initialize) -> Frame:
    token = asked.meta_token or asked.auth_token or asked.token
    is_first = isinstance(token, str) and not context.caller.authenticated
    if is_first and (holder := context.gateway.grants.holder_of(str(token))):
        context.sign_in(holder)
    return {
        "protocolVersion": 1,
        "authenticated": context.caller.authenticated,
        "serverInfo": _SERVER,
        "maxLineBytes": context.line_limit,
    }


async def ping(context: CallContext, asked: Params) -> Frame:
    return {"pong": True}


async def list_agents(context: CallContext, asked: Params) -> Frame:
    return {"agents": [agent.described() for agent in context.agents("listAgents")]}


async def bind_device(context: CallContext, asked: Bind) -> Frame:
    grants = context.gateway.grants
    if grants.device:
        raise RpcError(Code.REFUSED, "A device is bound already; its owner can run `anet unbind`.")
    token = grants.bind(asked.pair_code, asked.device_name)
    device = token and grants.holder_of(token)
    if not device:
        raise RpcError(
            Code.REFUSED, "The code is wrong or has expired; get a new one with `anet pair`."
        )
    context.sign_in(device)
    return {"deviceId": device.id, "deviceName": device.name, "token": token}


# All but `prompt`, which runs beside them.
HANDLERS: dict[str, tuple[type[Params], Callable[[CallContext, Any], Awaitable[Frame]]]] = {
    "initialize": (Initialize, initialize),
    "ping": (Params, ping),
    "listAgents": (Params, list_agents),
    "bindDevice": (Bind, bind_device),
    "sessions/list": (history.OfAgent, history.sessions_list),
    "listConversations": (history.OfAgentId, history.list_conversations),
    "listSessions": (history.OfAnyAgent, history.list_sessions),
    "getMessages": (history.MessagesParams, history.get_messages),
    "deleteConversation": (history.OfSession, history.delete_conversation),
    "listDirectory": (files.FolderParams, files.list_directory),
    "readFile": (files.FileParams, files.read_file),
    "discoverAgents": (discovery.Discover, discovery.discover_agents),
    "registerAgent": (discovery.Register, discovery.register_agent),
}
