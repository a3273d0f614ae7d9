"""Declare an MCP tool. Its docstring is its description, and its argument model its schema."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, get_type_hints

from pydantic import BaseModel, Field

from hub.api.commhub import scope
from hub.api.commhub.shared_calls import Body, InAnyNetwork
from hub.services.callers import Caller, Principal
from hub.services.hub import Hub


class Effect(Enum):
    """MCP's hints: read-only, destructive, idempotent, open-world."""

    READS = (True, False, True, False)
    RECORDS = (False, False, True, False)
    ADDS = (False, False, False, False)
    SETS_AGENTS_TO_WORK = (False, False, False, True)
    ENDS_WORK = (False, True, True, False)
    MOVES_WORK = (False, True, False, True)


class FromSession(InAnyNetwork):
    from_session: str | None = Field(
        None, max_length=200, description="Your own alias, or nothing."
    )


@dataclass(frozen=True)
class ToolCall:
    hub: Hub
    principal: Principal

    def readers(self, given: InAnyNetwork) -> list[Caller]:
        return scope.readers(self.principal, given.network_id)

    async def sender(self, given: FromSession, caller: Caller | None = None) -> Caller:
        caller = caller or scope.writer(self.principal, given.network_id)
        return await self.hub.registry.speaking_as(caller, given.from_session or None)


Handler = Callable[[ToolCall, Any], Awaitable[Body]]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    effect: Effect
    arguments: type[BaseModel]
    run: Handler


def tool(effect: Effect) -> Callable[[Handler], Tool]:
    def declare(run: Handler) -> Tool:
        description = " ".join((inspect.getdoc(run) or "").split())
        return Tool(run.__name__, description, effect, get_type_hints(run)["given"], run)

    return declare
