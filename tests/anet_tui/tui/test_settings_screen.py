import socket

import pytest

from anet_tui.client.options import OptionsChange, ask_daemon
from anet_tui.settings import ServerConfig
from node.config.folder import NodeFolder
from node.control.client import ControlClient
from tests.support.hub import refused


async def test_a_nodes_options_are_checked_as_typed_and_take_effect(control_room, client, send):
    await client.create_node(
        alias="tool", runtime="command", command=["rev"], env={"KEY": "s3cret"}
    )
    async with control_room() as me:
        await me.see("● idle")
        await me.press("e")
        await me.see("Settings of tool", "quoted as in a shell", without=["skip_perm", "s3cret"])
        await me.press(*"nosuch")
        await me.see("✗ The program 'nosuch' was not found")
        await me.press("ctrl+u", *"tr 'a-z")
        await me.see("no closing quotation")
        await me.press(*"' A-Z", "tab", "0")
        await me.see("concurrency: input should be greater than or equal to 1")
        await me.press("enter")
        await me.see("Not saved.")
        await me.press("backspace", "3")
        await me.see(without=["✗"])
        await me.press("enter")
        await me.see("Restarted tool.", "0 of 3 running")
    task = await send("tool", "loud", wait=True)
    assert (await client.hub.task(task.id)).result == "LOUD"
    assert NodeFolder(client.home.nodes / "tool").config().env == {"KEY": "s3cret"}


async def test_the_hubs_options_are_saved_with_a_warning_where_due(control_room, home):
    async with control_room() as me:
        await me.press(",", *"hub", "enter")
        await me.see("Settings of the hub", "127.0.0.1")
        await me.press(*"0.0.0.0")
        await me.see("! Off loopback, TLS comes on")
        await me.press("ctrl+u", "shift+tab", "5")
        await me.see("max_runs", without=["! Off loopback"])
        await me.press("enter")
        await me.see("Saved. It holds once the daemon restarts")
    assert (ServerConfig.read(home).host, ServerConfig.read(home).max_runs) == ("127.0.0.1", 5)


async def test_nothing_is_saved_that_would_keep_the_hub_from_starting(client, home, tmp_path):
    before = ServerConfig.read(home)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for typed, complaint in (
            ({"port": str(taken.getsockname()[1])}, "is taken"),
            ({"tls": "yes", "tls_cert": str(tmp_path / "none.pem")}, "not a PEM certificate"),
            ({"trusted_proxies": "10.0.0.0/8 nonsense"}, "trusted_proxies"),
        ):
            answer = await ask_daemon(client.daemon, OptionsChange(typed=typed, save=True))
            assert complaint in " ".join(answer.problems.values())
    assert ServerConfig.read(home) == before


@pytest.mark.parametrize("node", [None, "parrot"])
async def test_only_the_operator_reads_or_changes_options(client, home, echo, node):
    with refused("invalid_input", "cannot be set here"):
        await ask_daemon(client.daemon, OptionsChange(node=node, typed={"env": "x"}))
    agent = ControlClient(home, NodeFolder(home.nodes / "parrot").credentials().token)
    with refused("permission_denied"):
        await ask_daemon(agent, OptionsChange(node=node))
    await agent.aclose()


async def test_a_users_theme_is_offered_and_a_broken_one_named(control_room, home):
    (folder := home.path / "themes").mkdir()
    (folder / "sea.toml").write_text('[colours]\naccent = "#0af"\nerror = "bright_red"\n')
    (folder / "bad\x1b[2J.toml").write_text('[colours]\naccent = "red; } * { display: none"\n')
    async with control_room(size=(200, 30)) as me:
        await me.see("bad\ufffd[2J.toml gives accent")
        await me.press(",", "enter")
        await me.see("high-contrast", "16-colour")
        await me.press(*"sea", "enter")
        await me.see("Add your first agent", without=["16-colour"])
        assert me.app.theme == "sea"


async def test_a_value_longer_than_its_field_stays_in_view(control_room, client):
    await client.create_node(alias="tool", runtime="command", command=["echo", "x" * 200, "last"])
    async with control_room() as me:
        await me.see("● idle")
        await me.press("e")
        await me.see("Settings of tool")
        await me.press("end", *" word")
        await me.see("xxx last word")
        await me.press("home")
        await me.see("echo xxx", without=["last word"])


async def test_a_chosen_theme_that_is_gone_is_named(control_room, home):
    (home.path / "control-room.json").write_text('{"theme": "sea"}')
    async with control_room(pane=None, landmark="There is no theme 'sea'") as me:
        assert me.app.theme == "dark"


async def test_a_word_for_a_number_gets_a_short_answer(client):
    answer = await ask_daemon(client.daemon, OptionsChange(typed={"port": "abc"}))
    assert answer.problems == {"port": "port: input should be a valid integer"}
