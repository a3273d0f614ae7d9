"""The Channels pane, on the real daemon with a real bot library and our Bot API server."""

import contextlib
import random

import pytest
from rich.cells import cell_len

from anet_tui.formatting.safe_text import safe
from anet_tui.tui.input.access import VISITOR, Access
from tests.anet_tui.tui.test_any_text import _PIECES
from tests.anet_tui.tui.test_hostile_text import MARKUP
from tests.channels.conftest import agent, api, channels, friend, owner, stranger  # noqa: F401
from tests.support.telegram import TOKEN, bad_request
from tests.support.waiting import eventually

# ruff: noqa: F811 (the fixtures are imported)


@pytest.fixture
def pane(control_room):
    return lambda **options: control_room(pane="8", **options)


async def go_to(me, row):
    await me.see(f"└ {row}")
    for key in "g" + "j" * 9:
        await me.press(key)
        await me.settled()
        if row in me.selected:
            return
    pytest.fail(f"the cursor never reached {row}")


async def test_a_channel_is_added_paired_tuned_and_removed(pane, api, channels):
    async with pane() as me:
        await me.see("Press n to add one")
        await me.press("n")
        await me.see("A Telegram bot")
        await me.press("enter")
        await me.see("Bot token")
        await me.press(*TOKEN[:-1], "tab", *api.url, "enter")
        await me.see("✗", "••••", without=[TOKEN[5:15]])
        await me.press("shift+tab", "end", TOKEN[-1], "enter")
        await me.see("● ok", "To become its owner")
        code = (await channels.status(None)).pairing.code
        await me.see(code)
        api.user(11, "ada").say(code)
        await me.see("owner     ada", without=[code])

        await me.press("o")
        await me.see("Failed tasks")
        await me.press("space", "enter")
        await me.see("limits, tasks")
        await me.press("p")
        await me.see("takes the place of ada")
        await me.press("down", "enter")
        await me.see("To become its owner")
        await me.press("u", "enter")
        await me.see("without an owner")
        await me.press("down", "enter")
        await me.see("refused   ada")
        await me.press("d", "down", "enter")
        await me.see("No channels")
    assert await channels.all() == []


async def test_a_chat_is_read_as_it_grows_taken_over_and_handed_back(pane, agent, friend, channels):
    friend.say("slow")
    async with pane() as me:
        await me.see("1 new")
        await go_to(me, "bo")
        agent.steps.put_nowait("Half")
        await me.see("writing…", "Half", without=["1 new"])
        agent.steps.put_nowait(None)
        await me.see("Half", without=["writing…"])

        await me.press("t")
        await me.see("you answer")
        friend.say("anyone there?")
        await me.see("anyone there?")
        await me.press("enter", *"Yes, me", "enter")
        await friend.sees("Yes, me")
        await me.see("◆ operator", "Write as the bot")
        await me.press("escape", "h")
        await me.see("agent answers")
        friend.say("and now?")
        await me.see("re: and now?")

        async def all_read():
            return (await channels.status(None)).unread == 0

        await eventually(all_read)
        await me.see("agent answers", without=["1 new"])
        await me.press("2")
        friend.say("unseen")
        await friend.sees("re: unseen")
        assert (await channels.status(None)).unread == 1
        await me.press("8")
        await me.see("re: unseen", without=["1 new"])
    assert len(agent.prompts) == 3


async def test_a_stranger_is_admitted_or_refused(pane, api, stranger, channels):
    async with pane() as me:
        stranger.say("let me in")
        api.user(67, "mal").say("me too")
        await go_to(me, "eve")
        await me.see("? asks", "let me in")
        await me.press("a", "down", "enter")
        await stranger.sees("You are admitted")
        await me.see(without=["let me in"])
        await go_to(me, "mal")
        await me.press("r", "down", "enter")
        await me.see("mal is refused", without=["? asks"])
    standings = {person.id: person.standing for person in (await channels.status(None)).people}
    assert (standings["66"], standings["67"]) == ("admitted", "refused")


async def test_a_fault_shows_and_stays_as_the_last_error(pane, api, owner):
    async with pane() as me:
        api.webhook = True
        api.end_poll()
        await me.see("✗ failing", "webhook")
        api.webhook = False
        owner.say("back")
        await me.see("● ok", "Last error", "webhook")


async def test_a_long_chat_shows_earlier_lines_on_request(pane, owner, channels, monkeypatch):
    monkeypatch.setattr("anet_tui.tui.panes.channels.board.PAGE_LINES", 2)
    for word in ("one", "two"):
        await channels.say(None, None, word)
    async with pane() as me:
        await go_to(me, "ada")
        await me.see("ctrl+g shows earlier", "two", without=["Paired"])
        await me.press("ctrl+g")
        await me.see("Paired", without=["ctrl+g shows earlier"])


async def test_a_reader_changes_nothing_and_cannot_become_the_owner(pane, friend, channels):
    code = (await channels.pair(None)).code
    friend.say("hello")
    async with pane(access=Access(readonly=True)) as me:
        await me.see("A code is on offer", without=[code])
        await go_to(me, "bo")
        await me.see("re: hello", "1 new", without=["Write as the bot"])
        await me.press("t")
        await me.see("read-only", "agent answers")
    assert (await channels.status(None)).unread == 1


async def test_a_visitor_is_told_where_channels_are(pane, owner, client):
    async with pane(access=VISITOR, connect=lambda room: contextlib.nullcontext(client)) as me:
        await me.see("Channels belong to", without=["telegram"])
        await me.press("n")
        await me.see("That takes a daemon")


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "size"), [(1, (80, 24)), (2, (160, 48))])
async def test_no_text_crashes_it_acts_or_reaches_the_terminal(
    pane, api, owner, channels, seed, size
):
    dice = random.Random(seed)
    pieces = [piece for piece in _PIECES if piece.encode(errors="replace").decode() == piece]

    def text():
        return MARKUP + "".join(dice.choices(pieces, k=dice.choice([3, 12, 200])))

    def refuse(method, fields):
        if method == "sendMessage":
            raise bad_request(text())

    for user in range(30, 36):
        if user % 2:
            await channels.admit(None, str(user))
        phone = api.user(user, text())
        phone.say(text())
        await phone.sees("re: " if user % 2 else "private")
    api.interfere = refuse
    await channels.say(None, "31", text())

    async def has_failed():
        return (await channels.status(None)).last_error

    await eventually(has_failed)
    shown = 0
    async with pane(size=size) as me:
        await me.see("? asks")
        dialogs = ["g", "u", "enter", "escape", "j", "a", "escape", "r", "escape"]
        for key in [*dialogs, *"j" * 7]:
            await me.press(key)
            await me.see(without=["Loading…"])
            for strip in me.strips:
                assert strip.text == safe(strip.text) and "\n" not in strip.text
                assert sum(cell_len(part.text) for part in strip) == size[0], strip.text
                styles = [part.style for part in strip if part.style]
                assert not any(style.link or "@click" in style.meta for style in styles)
            shown += "[/bold]" in me.screen
    assert shown > 10, "the text was on the screens that were checked"
