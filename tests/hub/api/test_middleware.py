import re

import pytest

from hub.api.middleware import PUBLIC_PATHS
from hub.protocol import limits


@pytest.fixture
def auth(hub):
    return {
        "Authorization": f"Bearer {hub.admin.connection.token}",
        "Content-Type": "application/json",
    }


async def test_every_route_but_the_public_ones_needs_a_token(hub, auth):
    paths = (await hub.http.get("/openapi.json", headers=auth)).json()["paths"]
    private = [(method, path) for path in paths.keys() - PUBLIC_PATHS for method in paths[path]]
    assert len(private) > 20
    for method, path in private:
        for headers in ({}, {"Authorization": "Bearer utok_wrong"}):
            response = await hub.http.request(method, re.sub("{.*?}", "x", path), headers=headers)
            assert response.status_code == 401, (method, path)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "evil.example"}, 421),
        ({"Host": "[bad"}, 421),
        ({"Origin": "https://evil.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
    ],
)
async def test_foreign_hosts_and_origins_are_refused(hub, headers, status):
    assert (await hub.http.get("/health", headers=headers)).status_code == status


@pytest.mark.parametrize(
    ("body", "status", "saying"),
    [
        (b"{", 400, "Invalid input"),
        (b"\xff\xfe\xfd", 400, ""),
        (b'{"to": 5, "text": "x"}', 400, "to:"),
        (b'{"to": "w", "text": " "}', 400, "empty"),
        (b'{"to": "w", "text": "\\ud800"}', 400, "UTF-8"),
        (b'{"to": "w", "text": "x", "ttl": NaN}', 400, "ttl"),
        (b'{"x": ' + b"[" * 64 + b"]" * 64 + b"}", 400, "nested deeper"),
        (b'{"to": "w", "text": "\\"' + b"[" * 99 + b'"}', 404, "no node"),
        (b'{"to": "w", "text": "' + b"x" * (limits.TEXT_BYTES + 1) + b'"}', 413, "1 MiB"),
    ],
    ids=range(9),
)
async def test_a_bad_body_gets_its_reason(hub, auth, body, status, saying):
    response = await hub.http.post("/v1/tasks", content=body, headers=auth)
    assert response.status_code == status
    assert response.json()["ok"] is False and saying in response.json()["message"]


async def test_an_endless_body_is_refused_at_the_limit(hub, auth):
    async def chunks():
        for _ in range(8):
            yield b" " * limits.MIB

    assert (await hub.http.post("/v1/tasks", content=chunks(), headers=auth)).status_code == 413
