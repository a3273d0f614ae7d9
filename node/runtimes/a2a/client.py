"""Connect to an A2A agent with a2a-sdk, and convert the SDK's errors to `AnetError`."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass, field

import httpx
from a2a import types
from a2a.client import Client, ClientConfig, ClientFactory
from a2a.client.card_resolver import parse_agent_card
from a2a.utils import errors
from a2a.utils.errors import A2AError
from google.protobuf.json_format import Error as ProtobufError

from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.trails import loop_error
from node.runtimes.a2a.progress import REASON_KEY
from node.runtimes.a2a.site import Site
from node.runtimes.support.redact import quote

_BINDINGS = ["JSONRPC", "HTTP+JSON"]
_ANSWER_SECONDS = 30
_NOTHING_TO_CANCEL = (
    errors.TaskNotFoundError,
    errors.TaskNotCancelableError,
    errors.UnsupportedOperationError,
    errors.MethodNotFoundError,
    errors.InvalidParamsError,
)


class TurnedAway(AnetError):
    """The agent could not be reached or refused the token, so the request had no effect."""


@dataclass(frozen=True)
class RemoteAgent:
    site: Site
    client: Client
    streams: bool
    env: Mapping[str, str] = field(repr=False)

    def explained(self) -> contextlib.AbstractContextManager[None]:
        return _explained(self.site, self.env)

    async def cancel(self, task_id: str) -> None:
        """Cancel a remote task. Also return normally if the agent says that it cannot."""
        with self.explained(), contextlib.suppress(*_NOTHING_TO_CANCEL):
            async with asyncio.timeout(_ANSWER_SECONDS):
                await self.client.cancel_task(types.CancelTaskRequest(id=task_id))


@contextlib.asynccontextmanager
async def connect(site: Site, env: Mapping[str, str]) -> AsyncIterator[RemoteAgent]:
    """Read the agent's card, and make a client for the address that it names."""
    with _explained(site, env):
        async with site.http(env) as http, asyncio.timeout(_ANSWER_SECONDS):
            card = parse_agent_card((await http.get(site.card_url)).raise_for_status().json())
    usable = [way for way in card.supported_interfaces if way.protocol_binding in _BINDINGS]
    if not usable:
        raise AnetError(
            Reason.BACKEND_FAILED,
            f"The card of {site} offers neither JSON-RPC nor HTTP+JSON; check the node's URL.",
        )
    # The SDK may choose only among those at the address that the client is made for.
    url, streams = usable[0].url, card.capabilities.streaming
    narrowed = types.AgentCard(
        capabilities=card.capabilities,
        supported_interfaces=[way for way in usable if way.url == url],
    )
    site = site.named_by_card(url)
    async with site.http(env) as http:
        config = ClientConfig(httpx_client=http, supported_protocol_bindings=_BINDINGS)
        with _explained(site, env):
            client = ClientFactory(config).create(narrowed)
        yield RemoteAgent(site, client, streams, env)


@contextlib.contextmanager
def _explained(site: Site, env: Mapping[str, str]) -> Iterator[None]:
    """Convert errors to `AnetError`. The SDK's messages quote URLs, which may hold secrets."""
    try:
        yield
    except (A2AError, httpx.HTTPError) as error:
        facts = error.data if isinstance(error, A2AError) else None
        if isinstance(facts, dict) and (loop := loop_error(site, facts.get(REASON_KEY))):
            raise loop from None
        cause = error.__cause__ if isinstance(error, A2AError) else error
        if isinstance(cause, httpx.ReadError | httpx.WriteError | httpx.RemoteProtocolError):
            raise site.cut_off() from None
        turned_away = isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout)
        if isinstance(cause, httpx.HTTPStatusError):
            status = cause.response.status_code
            said = quote(cause.response.text, env) or cause.response.reason_phrase
            turned_away = status in (401, 403)
            advice = site.login_advice if turned_away else "check the node's URL"
            problem = f'answered {status}, "{said}"; {advice}'
        elif isinstance(cause, httpx.RequestError):
            said = quote(str(cause), env) or type(cause).__name__
            problem = f"cannot be reached ({said}); start it, or correct the node's URL"
        else:
            problem = f'reported "{quote(str(error), env)}"; check the agent, then retry'
        kind = TurnedAway if turned_away else AnetError
        raise kind(Reason.BACKEND_FAILED, f"{site} {problem}.") from None
    except (ProtobufError, ValueError, RecursionError):
        raise AnetError(
            Reason.INVALID_OUTPUT, f"{site} sent something that is not A2A; check the node's URL."
        ) from None
    except TimeoutError:
        raise AnetError(
            Reason.BACKEND_FAILED,
            f"{site} gave no answer within {_ANSWER_SECONDS} s; check that it still runs.",
        ) from None
