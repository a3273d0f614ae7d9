"""Run one call of a skill. A call is never retried automatically."""

import asyncio
import json
from dataclasses import replace

import httpx

from hub.client.free_bodies import releasing
from hub.protocol.errors import AnetError, Reason
from hub.protocol.limits import MIB
from hub.protocol.payments.skills import SkillCall
from hub.protocol.tasks.models import Step
from node.config.models import NodeConfig
from node.runtimes.base import Turn
from node.runtimes.command.runtime import CommandRuntime
from node.skills.definition import UNIX, Skill

_RESULT_BYTES = MIB


def skill_config(node: NodeConfig, skill: Skill) -> NodeConfig:
    """Build a skill's config, with its node's directory and env but not the agent's login."""
    return NodeConfig(
        runtime="command",
        command=skill.command,
        env=node.env,
        workdir=node.workdir,
        turn_timeout=skill.timeout,
    )


def doubts_its_effect(result: str) -> bool:
    return bool(json.loads(result).get("status") == "UNVERIFIED")


class _Unseen:
    """An `Output` that only enforces the size limit. A buyer sees the result once it is paid."""

    def __init__(self) -> None:
        self._size = 0

    def write(self, text: str) -> None:
        self.count(len(text.encode(errors="replace")))

    def count(self, size: int) -> None:
        self._size += size
        if self._size > _RESULT_BYTES:
            raise AnetError(
                Reason.RESULT_TOO_LARGE, "The skill's result is over the limit of 1 MiB."
            )

    def step(self, step: Step) -> None:
        pass


class SkillRuntime:
    def __init__(self, config: NodeConfig, skill: Skill) -> None:
        self._config = config
        self._skill = skill

    async def run(self, turn: Turn) -> str:
        call = SkillCall.parse(turn.text)
        if (schema := self._skill.args_schema) is not None:
            await asyncio.to_thread(_check, schema, call)
        if self._skill.url:
            result = await _post(self._skill.url, call.args_json)
        else:
            result = await self._execute(replace(turn, text=call.args_json, output=_Unseen()))
        try:
            if isinstance(json.loads(result, parse_constant=int), dict):  # `int` refuses NaN.
                return result
        except (ValueError, RecursionError):
            pass
        raise AnetError(
            Reason.INVALID_OUTPUT, "The skill's answer is no JSON object; mend the skill."
        )

    async def _execute(self, turn: Turn) -> str:
        """Run the skill's program. Log failure details, and hide them from the caller."""
        try:
            return await CommandRuntime(self._config).run(turn)
        except AnetError as error:
            if error.reason in (Reason.RESULT_TOO_LARGE, Reason.INVALID_OUTPUT):
                raise
            turn.log.warning("%s", error.message)
            raise AnetError(
                error.reason, "The skill's program failed; its owner sees why in the node's log."
            ) from None


def _check(schema: dict[str, object], call: SkillCall) -> None:
    from node.skills.arguments import check_arguments

    check_arguments(schema, call.args)


async def _post(url: str, arguments: str) -> str:
    socket = url.removeprefix(UNIX) if url.startswith(UNIX) else None
    # Its own connection: with a kept one, "never sent" could not be told from "lost".
    transport = httpx.AsyncHTTPTransport(uds=socket, verify=False)
    body, size = bytearray(), _Unseen()
    try:
        async with (
            httpx.AsyncClient(
                transport=transport, timeout=None, trust_env=False, event_hooks=releasing()
            ) as client,
            client.stream(
                "POST",
                "http://localhost/" if socket else url,
                content=arguments,
                headers={"Content-Type": "application/json"},
            ) as response,
        ):
            if not response.is_success:
                raise AnetError(
                    Reason.BACKEND_FAILED,
                    f"The skill's service answered HTTP {response.status_code}; see its log.",
                )
            async for piece in response.aiter_bytes():
                size.count(len(piece))
                body += piece
            return body.decode()
    except httpx.ConnectError:
        raise AnetError(
            Reason.SKILL_UNAVAILABLE, "The skill's service is not running; its owner must start it."
        ) from None
    except httpx.HTTPError:
        raise AnetError(
            Reason.CONNECTION_LOST,
            "The skill's service hung up during the call, which may have taken effect.",
        ) from None
    except UnicodeDecodeError:
        raise AnetError(
            Reason.INVALID_OUTPUT, "The skill's answer is not UTF-8; mend it."
        ) from None
