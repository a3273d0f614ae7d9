import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from anet_tui.formatting.safe_text import escape_invisible, safe
from anet_tui.tui.state.task_watch import ShownOutput
from anet_tui.tui.widgets.blocks import Exact, Fold, Plain, Prose, Styled
from anet_tui.tui.widgets.spans import Span
from hub.protocol.accounts.models import NetworkChange, NewToken
from hub.protocol.messages import NewMessage
from hub.protocol.servers import HostReport, HostSample
from hub.protocol.tasks.models import Chunk, NewTask, Step
from tests.support.model import ScriptedModel

MARKUP = "[/bold][@click=app.quit]x[/][$error]"
HOSTILE = f"{MARKUP} \x1b]52;c;aGk=\x07 \x9b2J \u202e &#x202e; &#27;[2J <http://a/%1B%5B2J>"


def drawn(block, width=40):
    lines = block.lines(width, "dark")
    return [
        line if isinstance(line, str) else "".join(part.text for part in line) for line in lines
    ]


async def test_no_pane_or_dialog_obeys_what_it_shows(control_room, client, send):
    complain = [sys.executable, "-c", "import sys; sys.exit(sys.stdin.read())"]
    with ScriptedModel() as model:
        await client.create_node(alias="a", runtime="openai", model=MARKUP, url=model.openai_url)
        await client.create_node(alias="b", runtime="command", command=complain)
        await send("b", HOSTILE, wait=True)
        await send("a", HOSTILE, wait=True)
    await client.hub.send_message(NewMessage(to="a", text=HOSTILE))
    walk = [
        ([], "Log"),
        (["j", "l"], "stderr"),
        (["escape", "k", "3"], "You said"),
        (["j"], "backend_failed"),
        (["4"], "admin → a"),
        (["5"], "You said"),
        (["ctrl+o"], "1 turn"),
    ]
    async with control_room(size=(160, 48)) as me:
        for keys, landmark in walk:
            await me.press(*keys)
            await me.see(landmark, MARKUP)
            assert me.screen == safe(me.screen)
        await me.press("escape")
        me.paste(f"pasted {HOSTILE}")
        await me.see(f"pasted {MARKUP}")
        assert "\x1b]52" not in me.app.export_screenshot()


@pytest.mark.slow
async def test_nor_do_the_drawer_and_the_admin_pane(control_room, client, newcomer):
    me_now, accounts = await client.hub.whoami(), client.hub.accounts
    await client.hub.report_host(HostReport(host=HostSample(hostname=HOSTILE, disk_avail_gb=0)))
    await accounts.change_network(me_now.network_id, NetworkChange(name=HOSTILE))
    await accounts.create_token(NewToken(name=HOSTILE))
    await accounts.create_worker_token(me_now.network_id, HOSTILE)
    bob = await newcomer("bob", display_name=HOSTILE)
    await bob.hub.send(NewTask(to=HOSTILE, text=HOSTILE))
    walk = [
        ([], "outside worker"),
        (["d"], "worker's token"),
        (["escape", "w"], "that is all of it"),
        (["d"], "Reject this task"),
        (["escape", "s"], "0.0 GB of disk"),
        (["escape", "9"], "admin (you)"),
        (["j"], "Member    bob"),
        (["tab", "tab", "/", *"bold", "enter"], "Last used"),
        (["d"], "disconnected at once"),
        (["escape", "tab", "/", *"n_cr", "enter"], "What      [/bold]"),
        (["tab"], "● current"),
    ]
    async with control_room(size=(160, 48)) as me:
        for keys, landmark in walk:
            await me.press(*keys)
            await me.see(landmark, MARKUP)
            assert me.screen == safe(me.screen)
            assert "\x1b" not in me.app.export_screenshot()


FRAGMENTS = [
    *HOSTILE.split(),
    *"\n\t\r >#|*`[]()!字👩‍👩‍👧",
    "```",
    "- ",
    "1. ",
    "\n|-|-|\n",
    "&#x9b;",
]


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind",
    [
        Plain,
        Prose,
        Exact,
        lambda text: Exact(text, "prose"),
        lambda text: Styled((Span(text),)),
        lambda text: Fold(1, Span(""), text, text),
        lambda text: Fold(1, Span(""), text, text, True),
    ],
)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5), max_size=40).map("".join))
def test_any_text_becomes_printable_lines_that_fit(kind, text):
    for line in drawn(kind(text)):
        assert line == safe(line)
        assert "\t" not in line and "\n" not in line
        assert cell_len(line.rstrip()) <= 40


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5), max_size=40).map("".join))
def test_what_is_to_be_approved_can_be_read_back_whole(text):
    read = "".join(line[2:] if line[0] == "↳" else f"\n{line[2:]}" for line in drawn(Exact(text)))
    assert read[1:] == escape_invisible(text).removesuffix("\n").expandtabs()


@pytest.mark.parametrize(
    "text",
    [
        "> " * 60 + "needle",
        "<div>needle</div>",
        "<!-- needle -->",
        "![needle](http://a/b.png)",
        "[text](http://needle)",
        "| a | b |\n|-|-|\n| " + "x" * 70 + "needle | y |",
        "```\n" + "x " * 60 + "needle\n```",
    ],
)
def test_markdown_hides_nothing(text):
    assert "needle" in "".join("".join(drawn(Prose(text))).split())


def test_live_output_joins_an_escape_split_across_chunks_and_updates_steps_in_place():
    live = ShownOutput()
    running, done = (Step(id="1", title="Read", status=status) for status in ("running", "done"))
    for chunk in (
        Chunk(text="a\x1b[3"),
        Chunk(text="1mb", step=running),
        Chunk(text="c", step=done),
    ):
        live.add(chunk)
    assert live.parts() == ["a\x1b[31mb", done, "c"]
    assert drawn(Plain(live.parts()[0])) == ["ab"]


def test_characters_that_draw_nothing_are_spelled_out_for_approval():
    assert escape_invisible("rm\U0001f3fd") == r"rm\U0001f3fd"
    assert escape_invisible("ls\u3164\ufe0f\U000e0101 é") == r"ls\u3164\ufe0f\U000e0101 é"
