"""Accounts, quotas and unused uploads, as commands."""

import contextlib
import sqlite3

import httpx

from tests.support.hub import PASSWORD


def stored_files(anet):
    with contextlib.closing(sqlite3.connect(anet.home.server / "hub.db")) as database:
        return database.execute("SELECT count(*) FROM files").fetchone()[0]


def test_a_send_that_fails_leaves_no_uploads(running, tmp_path):
    (file := tmp_path / "large.bin").write_bytes(bytes(300_000))
    assert "[node_not_found]" in running.refusal("send", "ehco", "look", "--attach", file)
    assert stored_files(running) == 0
    for identity in ([], ["--id", "echo"]):
        wrong = ["send", "echo", "look", "--attach", file, "--continue", "f" * 8]
        assert "[task_not_found]" in running.refusal(*identity, *wrong)
        assert stored_files(running) == 0


def test_unused_uploads_can_be_cleared(running):
    token = {"Authorization": f"Bearer {running.config['token']}"}
    httpx.post(f"{running.config['hub']}/v1/files", content=b"x", headers=token, trust_env=False)
    assert running("uploads", "clear") == "Removed 1 unused upload, 1 B.\n"
    assert stored_files(running) == 0


def test_the_admin_limits_disables_and_deletes_an_account(running, machine, tmp_path):
    sam, code = machine("sam"), running.json("network", "invite")["code"]
    options = ["--hub", running.config["hub"], "--username", "sam", "--invite", code]
    sam("register", *options, input=PASSWORD)
    admin, as_operator = ("hub", "admin"), {"env": running.as_operator}
    sam("up")
    sam("node", "create", "his", "--runtime", "echo")
    assert "[permission_denied]" in sam.refusal(*admin, "users")
    assert "[tty_required]" in running.refusal(*admin, "quota", "sam", "100K", "--yes")
    running(*admin, "quota", "sam", "100K", "--yes", **as_operator)
    assert " of 100 KiB." in sam.run("whoami").err
    (file := tmp_path / "large.bin").write_bytes(bytes(300_000))
    assert "[quota_exceeded]" in sam.refusal("send", "echo", "look", "--attach", file)

    running(*admin, "disable", "sam", "--yes")
    assert "is disabled" in sam.refusal("whoami")
    findings = sam.run("doctor").out
    assert "is disabled" in findings and "revoked" not in findings
    listed = [(a["username"], a["disabled"], a["quota"]) for a in running.json(*admin, "users")]
    assert listed == [("admin", False, None), ("sam", True, 102_400)]
    assert "[tty_required]" in running.refusal(*admin, "enable", "sam", "--yes")
    running(*admin, "enable", "sam", "--yes", **as_operator)
    assert sam.json("whoami")["storage"]["quota"] == 102_400

    assert "[tty_required]" in running.refusal(*admin, "delete", "sam")
    running(*admin, "delete", "sam", "--yes")
    assert "sam" not in running(*admin, "users")
