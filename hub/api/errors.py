"""Convert every failure to an HTTP response of one form: `{ok: false, error, message}`."""

import json
import math
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from hub.api.commhub.errors import contract_body, contract_status, is_commhub_path
from hub.protocol.base import Model, invalid_input
from hub.protocol.errors import AnetError, Reason, own_fault
from hub.protocol.versions import VERSION_HEADER, own_version
from hub.support.open_files import ran_out


class Refusal(Model):
    ok: bool
    error: str
    message: str
    case: str | None = None


# With `model`, FastAPI would describe it under each route's own media type.
REFUSED = {
    "description": "Refused; nothing has changed.",
    "content": {"application/json": {"schema": Refusal.model_json_schema()}},
}


def json_response(
    body: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    # ASCII escapes let even a lone surrogate from the request be quoted back.
    return Response(json.dumps(body), status, headers, "application/json")


def refusal(error: AnetError, path: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if error.http_status == 401 else {}
    if isinstance(wait_ms := error.facts.get("retry_after_ms"), int):
        headers["Retry-After"] = str(math.ceil(wait_ms / 1000))
    if is_commhub_path(path):
        return json_response(contract_body(error, path), contract_status(error), headers)
    return json_response(error.to_json(), error.http_status, headers)


def translate_errors(app: FastAPI) -> None:
    version = own_version()

    def not_understood(response: Response) -> Response:
        response.headers[VERSION_HEADER] = version
        return response

    @app.exception_handler(AnetError)
    async def refused(request: Request, error: AnetError) -> Response:
        return refusal(error, request.scope["path"])

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return not_understood(refusal(invalid_input(error.errors()), request.scope["path"]))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, AnetError):
            return refusal(error.__cause__, request.scope["path"])
        message = f"{error.detail}; /openapi.json describes the routes."
        if error.status_code == 400:
            return refusal(AnetError(Reason.INVALID_INPUT, message), request.scope["path"])
        body = AnetError(Reason.NOT_FOUND, message).to_json()
        return not_understood(json_response(body, error.status_code, error.headers))

    @app.exception_handler(Exception)
    async def crashed(request: Request, error: Exception) -> Response:
        return refusal(ran_out(error) or own_fault(), request.scope["path"])
