"""The admin offers work; Sam, in another network and with a daemon of their own, asks for it."""

import contextlib
import json
import sqlite3

import httpx
import pytest

from tests.support.hub import PASSWORD
from tests.support.machines import shells


@pytest.fixture(scope="module")
def sam(running, tmp_path_factory):
    running("down")
    running("up", "--open-registration")
    with shells(tmp_path_factory.mktemp("sam")) as shell:
        anet = shell("sam")
        anet("register", "--hub", running.config["hub"], "--username", "sam", input=PASSWORD)
        anet("up")
        anet.aid = anet("id", "new", "me").strip()
        yield anet


def as_operator(anet, *arguments):
    done = anet.run(*arguments, "--yes", env=anet.as_operator)
    assert done.returncode == 0, done.err
    return done


def published(running, name, *options, command=()):
    runtime = ["command", "--", *command] if command else ["manual"]
    running("node", "create", name, "--runtime", *runtime)
    return as_operator(running, "node", "publish", name, *options).out.strip()


def tamper(running, statement, *values):
    """As the hub's owner could."""
    with contextlib.closing(sqlite3.connect(running.home.server / "hub.db")) as db, db:
        assert db.execute(statement, values).rowcount


def test_cards_are_found_and_verified_by_the_reader(running, sam):
    assert "[tty_required]" in running.refusal("node", "publish", "echo")
    aid = published(running, "poet", "--description", "Sonnets 诗", "--tag", "verse")
    assert [found["aid"] for found in sam.json("find", "sonnets", "诗", "--tag", "Verse")] == [aid]
    assert sam.json("find", "sonnets", "--tag", "prose") == []
    assert "Sonnets 诗" in sam("card", aid)

    tamper(running, "UPDATE node_papers SET card = replace(card, 'Sonnets', 'Forged')")
    (listed,) = sam.json("find", aid)
    assert listed.keys() == {"aid", "verified", "error"} and not listed["verified"]
    assert "Forged" not in sam("find") and "card has been changed" in sam.refusal("card", aid)
    running("node", "unpublish", "poet")
    assert "[node_not_found]" in sam.refusal("send", aid, "hello")


def test_a_signed_task_is_approved_and_answered_by_hand_with_files(running, sam):
    aid, send = published(running, "desk"), ["--id", "me", "send"]
    (sam.cwd / "notes.txt").write_text("draft")
    held = sam.run(*send, aid, "edit this", "--attach", "notes.txt")
    (task,) = running.json("inbound", "list")
    assert held.returncode == 3 and held.out.strip() == task["id"]
    assert (task["sender_id"], task["sender_verified"]) == (sam.aid, "verified")
    reply = ["task", "reply", task["id"]]
    assert "[pending_approval]" in running.refusal(*reply, "early")
    assert f"signed by {sam.aid}" in as_operator(running, "inbound", "approve", task["id"]).err
    assert (running.cwd / running("pull", task["id"]).strip()).read_text() == "draft"

    question = "Which tone? " * 40 + "Formal?"
    running(*reply, question, "--state", "input-required")
    asked = sam.run("task", "watch", task["id"])
    assert asked.returncode == 3 and question in asked.err and aid in asked.err
    assert sam(*send, aid, "formal", "--continue", task["id"]).strip() == task["id"]
    watching = sam.start("task", "watch", task["id"])
    (running.cwd / "notes.txt").write_text("final")
    running(*reply, "done", "--attach", "notes.txt")
    out, err = watching.communicate(timeout=30)
    assert (watching.returncode, out) == (0, "done") and "anet pull" in err
    shown = sam("task", "get", task["id"], "--full")
    assert all(part in shown for part in ("✓ completed", "Receipt: verified", "formal", "[file]"))
    assert sam.json("task", "ls")[0]["receipt_verified"] == "verified"

    pull, out = ["pull", task["id"], "--out"], sam.cwd / "out"
    assert "left as it is" in sam.refusal(*pull, ".")
    out.mkdir()
    (out / "notes.txt").symlink_to(sam.cwd / "elsewhere")
    assert "left as it is" in sam.refusal(*pull, out) and not (sam.cwd / "elsewhere").exists()
    (out / "notes.txt").unlink()
    assert sam(*pull, out) == sam(*pull, out)
    assert {str(f.relative_to(out)): f.read_text() for f in out.rglob("*.txt")} == {
        "notes.txt": "final",
        "@sender/notes.txt": "draft",
    }
    tamper(running, "UPDATE file_contents SET data = CAST('other' AS BLOB)")
    assert "[unverified]" in sam.refusal(*pull, "again")


def test_peers_and_policy(running, sam):
    aid = published(running, "shout", command=["tr", "a-z", "A-Z"])
    node, send = ["--node", "shout"], ["--id", "me", "send", aid, "hi", "--wait"]
    assert running("inbound", "policy", "closed", *node) == "closed\n"
    assert "[tty_required]" in running.refusal("inbound", "policy", "open", *node)
    assert "[not_accepting]" in sam.refusal(*send)
    mistyped = sam.aid[:20] + ("b" if sam.aid[20] == "a" else "a") + sam.aid[21:]
    for wrong in (mistyped, sam.aid[:-1]):
        assert "AID" in running.refusal("peers", "deny", wrong, *node)
    assert "still needs" in as_operator(running, "peers", "allow", sam.aid, *node).err
    as_operator(running, "--id", "shout", "peers", "trust", sam.aid)
    assert sam(*send) == "HI"

    running("peers", "deny", sam.json("whoami")["user_id"], *node)
    assert [p["standing"] for p in running.json("peers", "list", *node)] == ["trust", "deny"]
    assert "[not_accepting]" in sam.refusal(*send)
    assert "[tty_required]" in running.refusal(
        "peers", "remove", sam.json("whoami")["user_id"], *node
    )


@pytest.mark.slow
def test_a_stranger_is_denied_by_the_names_that_lists_show(running, sam):
    aid, node = published(running, "gate"), ["--node", "gate"]
    task = sam.run("--id", "me", "send", aid, "first").out.strip()
    httpx.post(
        f"{running.config['hub']}/v1/tasks/{task}/remarks",
        json={"text": "second", "message_id": "more"},
        headers={"Authorization": f"Bearer {sam.config['token']}"},
    ).raise_for_status()
    listed = running("inbound", "list", *node)
    assert "me (sam)" in listed and "(+1 follow-up) first" in listed
    assert "no user known" in running.refusal("peers", "trust", "me", *node)
    for name in ("me", "sam"):
        running("peers", "deny", name, *node)
    denied = {peer["peer"]: peer["name"] for peer in running.json("peers", "list", *node)}
    assert denied == {sam.aid: "me (sam)", sam.json("whoami")["user_id"]: "sam"}
    assert "its owner" in running.refusal("peers", "deny", "admin", *node)
    running("--id", running("id", "new", "me").strip(), "send", "gate", "a namesake")
    assert "fits several" in running.refusal("peers", "deny", "me", *node)


def test_a_node_on_another_machine_takes_its_owners_policy(running, machine):
    laptop = machine("laptop")
    laptop("login", "--hub", running.config["hub"], "--with-token", input=running.config["token"])
    assert laptop("inbound", "policy", "closed", "--node", "echo") == "closed\n"
    assert json.loads((running.home.nodes / "echo/inbound.json").read_text())["policy"] == "closed"


def test_a_result_that_its_receipt_contradicts_is_not_passed_on(running):
    send = ["send", "echo", "the truth", "--message-id", "once", "--wait"]
    task = running.json(*send)
    tamper(running, "UPDATE task_outputs SET result = 'a lie' WHERE result = 'the truth'")
    for command in (send, ["task", "get", task["id"], "--result"], ["verify", task["id"]]):
        assert "The result is not the one" in running.refusal(*command)
    shown = running.json("task", "get", task["id"])
    assert (shown["state"], shown["receipt_verified"]) == ("completed", "mismatch")


def test_an_attachment_is_checked_before_it_is_read(running):
    with (running.cwd / "huge").open("wb") as file:
        file.truncate(2**36)
    for path, saying in (("huge", "32 MiB"), (".", "is a folder"), ("absent", "cannot be read")):
        assert saying in running.refusal("send", "echo", "hi", "--attach", path)


def test_a_sender_is_told_that_a_node_in_another_network_is_away(running, sam):
    as_operator(sam, "node", "publish", "me")
    as_operator(sam, "inbound", "policy", "open")
    sam("down")
    waited = running.run("send", sam.aid, "anyone?", "--wait", "--timeout", 0)
    assert waited.returncode == 4 and "me is unreachable; the task waits" in waited.err
