"""The OpenAPI document, held against the hub by schemathesis."""

import asyncio
import re
import sys
from pathlib import Path

import pytest

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance"


async def test_the_document_promises_no_answer_that_the_hub_never_gives(admin):
    for path, operations in (await admin.get("/openapi.json"))["paths"].items():
        for operation in operations.values():
            responses = operation["responses"]
            assert "422" not in responses and [*responses["4XX"]["content"]] == ["application/json"]
            streams = "text/event-stream" in responses.get("200", {}).get("content", {})
            assert streams == path.endswith(("/events", "/signals", "/output", "{alias}"))


@pytest.mark.slow
async def test_generated_requests_get_documented_answers(hub, scene, tmp_path):
    """Real ids are filled in, so that most requests get past the look-up."""
    owner = scene.actors["owner"]
    real = {"path.network_id": scene.network, "query.network_id": scene.network}
    real |= {"path.task_id": scene.failed, "path.message_id": scene.message, "path.host": "box"}
    real |= {"query.node": "managed", "query.server": "box", "body.alias": "w", "body.to": "w"}
    settings = "".join(f'"{name}" = "{value}"\n' for name, value in real.items())
    (tmp_path / "schemathesis.toml").write_text(f"[parameters]\n{settings}")
    process = await asyncio.create_subprocess_exec(
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{hub.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {owner.token}"),
        *("--checks", f"{CHECKS},response_schema_conformance"),
        # Three streams never end, and signing out would leave only 401s to check.
        *("--exclude-path-regex", r"^/v1/events|/signals$|^/events/|/logout$"),
        *("--phases", "fuzzing", "--max-examples", "6", "--seed", "1", "--no-shrink"),
        *("--generation-database", "none", "--generation-with-security-parameters", "false"),
        *("--suppress-health-check", "all", "--no-color"),
        cwd=tmp_path,
        env={},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output = (await process.communicate())[0].decode()
    assert process.returncode == 0, output
    assert re.search(r"Selected: (\d\d+)/\d+\s+Tested: \1\n", output), output
    await owner.get("/api/tasks", network_id=scene.network)
