"""A2A's JSON-RPC methods, which a2a-sdk dispatches to the services."""

import contextlib
import json
import logging
from collections.abc import AsyncGenerator
from typing import Any, NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers import RequestHandler
from a2a.server.routes import ServerCallContextBuilder
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils.constants import PROTOCOL_VERSION_1_0, VERSION_HEADER
from a2a.utils.errors import ExtendedAgentCardNotConfiguredError, TaskNotCancelableError
from a2a.utils.task import validate_history_length
from google.protobuf.json_format import ParseDict
from pydantic_core import from_json
from starlette.requests import Request
from starlette.responses import Response

from hub.api.a2a.errors import no_push, translated
from hub.api.a2a.messages import deliver
from hub.api.a2a.request import A2aRequest
from hub.api.a2a.stream import progress
from hub.api.a2a.tasks import history_length, list_tasks, shown, shown_json
from hub.protocol.a2a import Json
from hub.services.tasks.moves import ended_already
from hub.store.records import TaskRecord


def _call_of(context: ServerCallContext) -> A2aRequest:
    call: A2aRequest = context.state["call"]
    return call


async def send_message(params: types.SendMessageRequest, context: ServerCallContext) -> Json:
    with translated():
        call = _call_of(context)
        task = await deliver(call, params)
        if not params.configuration.return_immediately:
            task = await call.settled(task)
        return await shown_json(call, task, history_length(params.configuration))


class Handler(RequestHandler):
    async def on_message_send(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task:
        return ParseDict(await send_message(params, context), types.Task())

    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event, None]:
        with translated():
            call, history = _call_of(context), history_length(params.configuration)
            task = await deliver(call, params)
            async with contextlib.aclosing(progress(call, task, history)) as events:
                async for event in events:
                    yield event

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event, None]:
        with translated():
            call = _call_of(context)
            task = await _open_task(call, params.id)
            async with contextlib.aclosing(progress(call, task)) as events:
                async for event in events:
                    yield event

    async def on_get_task(
        self, params: types.GetTaskRequest, context: ServerCallContext
    ) -> types.Task:
        with translated():
            call = _call_of(context)
            validate_history_length(params)
            return await shown(call, await call.task(params.id), history_length(params))

    async def on_cancel_task(
        self, params: types.CancelTaskRequest, context: ServerCallContext
    ) -> types.Task:
        with translated(if_ended=TaskNotCancelableError):
            call = _call_of(context)
            task = await _open_task(call, params.id)
            return await shown(call, await call.hub.tasks.cancel(call.caller, task.id))

    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        with translated():
            return await list_tasks(_call_of(context), params)

    async def on_get_extended_agent_card(self, params: object, context: object) -> NoReturn:
        raise ExtendedAgentCardNotConfiguredError(
            "This agent has no other card than its usual one."
        )

    async def _refuse_push(self, params: object, context: object) -> NoReturn:
        raise no_push()

    on_create_task_push_notification_config = _refuse_push
    on_get_task_push_notification_config = _refuse_push
    on_list_task_push_notification_configs = _refuse_push
    on_delete_task_push_notification_config = _refuse_push


async def _open_task(call: A2aRequest, task_id: str) -> TaskRecord:
    task = await call.task(task_id)
    if task.state.ended:
        raise ended_already(task.state)
    return task


class _StrictRequest(Request):
    """A request whose JSON may not hold NaN or lone surrogates, which the SDK cannot write."""

    async def json(self) -> Any:
        try:
            return from_json(await self.body(), allow_inf_nan=False)
        except ValueError as error:
            raise json.JSONDecodeError(f"Invalid JSON ({error})", "", 0) from None


class _Contexts(ServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        # With no version the SDK assumes 0.3, whose methods have other names anyway.
        version = request.headers.get(VERSION_HEADER) or PROTOCOL_VERSION_1_0
        return ServerCallContext(
            state={"headers": {VERSION_HEADER: version}, "call": request.state.call}
        )


class _Dispatcher(JsonRpcDispatcher):
    async def _handle_send_message(
        self, request_obj: types.SendMessageRequest, context: ServerCallContext
    ) -> dict[str, Any]:
        """Handle the busiest method directly, without a round trip through protobuf."""
        return {"task": await send_message(request_obj, context)}


# It logs every malformed request with a traceback and the sender's words.
logging.getLogger("a2a.server.routes.jsonrpc_dispatcher").addFilter(
    lambda record: str(record.msg).startswith("Unhandled")
)
_DISPATCHER = _Dispatcher(Handler(), _Contexts())


async def dispatch(request: Request, call: A2aRequest) -> Response:
    request.state.call = call
    return await _DISPATCHER.handle_requests(_StrictRequest(request.scope, request.receive))
