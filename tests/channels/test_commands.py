"""`anet channel`, against a daemon that is a process of its own."""

import asyncio
import subprocess
import sys

import psutil
import pytest

from tests.support.telegram import TOKEN, BotApi


async def test_from_adding_to_removing(anet):
    async def run(command, *arguments, **options):
        return await asyncio.to_thread(command, *arguments, **options)

    anet.env["TELEGRAM_BOT_TOKEN"] = TOKEN
    daemon = psutil.Process(await run(anet.up))
    await run(anet, "node", "create", "env", "--runtime", "command", "--", "env")
    async with BotApi.open() as api:
        add = ("channel", "add", "telegram", "env", "--api-url", api.url)
        refusal = await run(anet.refusal, *add, input="1:typed\n", env={"TELEGRAM_BOT_TOKEN": ""})
        assert "wrong or revoked" in refusal
        assert "No phone is paired" in await run(anet.refusal, "send", "env", "x", "--notify")
        code = await run(anet, *add, "--allow", 22)
        ada, eve = api.user(11, "ada"), api.user(66, "eve")
        ada.say(code)
        eve.say("knock \x1b]0;x\x07")
        await ada.sees("Paired")

        await run(anet, "send", "env", "nightly", "--notify")
        assert TOKEN[5:] not in (await ada.sees("PATH=")).text
        await run(anet, "channel", "send", "telegram", input="from a script")
        assert ada.texts[-1] == "from a script"
        shown = await run(anet, "channel", "show")
        assert ("asking" in shown, "knock" in shown, "\x1b" in shown) == (True, True, False)
        await run(anet, "channel", "admit", 66)
        assert await run(anet.json, "channel", "notices", "--on", "tasks") == ["limits", "tasks"]

        daemon.kill()
        group = eve.in_group()
        group.say("@anet_bot while it was down")
        await run(anet.up)
        await group.sees("PATH=")
        assert "while it was down" in await run(anet, "channel", "log", -100)
        (listed,) = await run(anet.json, "channel", "ls")
        assert (listed["bot"], listed["health"], listed["unread"]) == ("@anet_bot", "ok", 0)
        assert TOKEN[5:] not in str(listed) + anet.home.log_file.read_text()
        assert "[tty_required]" in await run(anet.refusal, "channel", "rm", "telegram")
        await run(anet, "channel", "rm", "telegram", "--yes")
        assert await run(anet.json, "channel", "ls") == []


@pytest.mark.slow
def test_telegrams_library_loads_only_for_a_channel():
    source = (
        "import sys, anet_tui.daemon.process, anet_tui.cli.channels.commands; print(*sys.modules)"
    )
    assert (
        "telegram" not in subprocess.check_output([sys.executable, "-c", source]).decode().split()
    )
