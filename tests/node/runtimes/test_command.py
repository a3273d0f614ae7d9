import asyncio
import logging
import sys

import pytest

from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from node.runtimes.support.stderr import LOGGED_LINES
from tests.support.waiting import eventually


@pytest.fixture
def shell(drive):
    return lambda script, **settings: drive("command", command=["sh", "-c", script], **settings)


async def test_echo_repeats_the_task(drive):
    node = drive("echo")
    assert await node.run(" 你好\n") == node.output.text == " 你好\n"


@pytest.mark.parametrize(
    "text", ["\ufeff a\r\nb\r\0 你好 \n\n", "字" * (limits.TEXT_BYTES // 3)], ids=["odd", "largest"]
)
async def test_output_is_exact(drive, text):
    node = drive("command", command=["cat"])
    assert await node.run(text) == node.output.text == text


async def test_no_shell_reads_the_arguments(drive):
    assert await drive("command", command=["echo", "$HOME; *"]).run() == "$HOME; *\n"


async def test_a_program_need_not_read_its_task(shell):
    assert await shell("printf ok").run("x" * limits.TEXT_BYTES) == "ok"


async def test_output_streams_and_a_character_may_span_reads(shell):
    node = shell(r"printf 'a\344\275'; until [ -e go ]; do sleep 0.01; done; printf '\240'")
    run = asyncio.create_task(node.run())
    await eventually(lambda: node.output.text == "a")
    (node.workdir / "go").touch()
    assert await run == "a你"


@pytest.mark.parametrize("bad", [r"\377 more", r"\344\275"])
async def test_invalid_utf8_fails_and_keeps_what_came_before(shell, bad):
    node = shell(f"printf 'good {bad}'")
    assert "UTF-8" in await node.failure(reason=Reason.INVALID_OUTPUT)
    assert node.output.text == "good "


async def test_a_flood_is_stopped(drive):
    node = drive("command", command=["yes"])
    await node.failure(reason=Reason.RESULT_TOO_LARGE)
    assert node.processes.pids() == []


@pytest.mark.parametrize("source", ["yes", "cat /dev/zero"])
async def test_a_flood_on_stderr_is_logged_in_part(shell, caplog, source):
    caplog.set_level(logging.INFO)
    node = shell(f"{source} | head -c 20000000 >&2; echo the end >&2; exit 1")
    assert "the end" in await node.failure()
    assert len(caplog.records) <= LOGGED_LINES + 1
    assert len(caplog.text) < 100_000
    assert "the end" in caplog.messages[-1]


async def test_a_failure_gives_the_status_and_stderr_without_secrets(shell, caplog):
    caplog.set_level(logging.INFO)
    node = shell('echo half; printf "bad key $MY_KEY" >&2; exit 3', env={"MY_KEY": "hunter2-x"})
    assert 'status 3, saying "bad key [MY_KEY]"' in await node.failure()
    assert caplog.messages == ["stderr: bad key [MY_KEY]"]
    assert node.output.text == "half\n"


async def test_the_runs_token_is_hidden_too(shell):
    assert 'saying "[ANET_TOKEN]"' in await shell('echo "$ANET_TOKEN" >&2; exit 1').failure()


async def test_death_by_signal_is_named(shell):
    assert "signal 9" in await shell("kill -9 $$").failure()


@pytest.mark.parametrize(
    ("content", "mode", "cause"),
    [
        (None, None, "was not found"),
        ("#!/bin/sh\n", 0o644, "chmod +x"),
        ("#!/no/such/interpreter\n", 0o755, "interpreter"),
        ("echo hi\n", 0o755, "give it a #! line"),
    ],
)
async def test_a_program_that_cannot_start(drive, tmp_path, content, mode, cause):
    program = tmp_path / "agent"
    if content:
        program.write_text(content)
        program.chmod(mode)
    node = drive("command", command=[str(program)])
    assert cause in await node.failure(reason=Reason.PROGRAM_MISSING)


async def test_a_vanished_working_directory(drive):
    node = drive("command", command=[sys.executable])
    node.workdir.rmdir()
    assert str(node.workdir) in await node.failure(reason=Reason.BAD_CONFIG)


async def test_a_command_is_required(drive):
    with pytest.raises(AnetError, match="needs a program"):
        drive("command")
