"""A skill is offered, called and paid for."""

import contextlib
import json
import sqlite3

import pytest

CALL = ["send", "seller", "--skill", "mirror", "--args", '{"n": 1}']


@pytest.fixture(scope="module")
def operator(running):
    def run(*arguments, fails=False):
        done = running.run(*arguments, "--yes", env=running.as_operator)
        assert done.returncode == fails, done.err
        return done.err

    running("id", "new", "buyer")
    seller = running("id", "new", "seller").strip()
    running("id", "use", "buyer")
    (running.cwd / "mirror").write_text("#!/bin/sh\nexec cat\n")
    (running.cwd / "mirror").chmod(0o700)
    (running.cwd / "schema.json").write_text('{"required": ["n"]}')
    run("skill", "add", "seller", "mirror", "./mirror", "--price", 3, "--schema", "schema.json")
    run("credit", "grant", "buyer", 10)
    run.seller = seller
    return run


def test_a_quote_waits_for_the_operator_who_is_told_what_blocks_it(running, operator):
    assert running.json("card", "seller")["prices"] == {"mirror": 3}
    waited = running.run("--id", "buyer", *CALL, "--wait", "--json")
    task = json.loads(waited.out)["id"]
    assert waited.returncode == 3 and f"`anet pay {task[:8]}`" in waited.err
    assert f"Quote: 3 credits to seller ({operator.seller})" in waited.err
    assert "[tty_required]" in running.run("pay", task, "--yes").err

    refused = operator("pay", task, fails=True)
    assert "verified, with a signed price of 3" in refused and "[over_single_limit]" in refused
    operator(*refused.split("`")[1].split()[1:])  # The command that it suggests is enough.
    operator("pay", task)
    watched = running.run("task", "watch", task)
    assert (watched.returncode, watched.out) == (0, '{"n":1}') and "Effect: OK" in watched.err
    assert "[no_pending_quote]" in running.refusal("pay", task, "--reject")


def test_a_wait_outlasts_a_quote_that_the_node_pays_and_failed_work_is_free(running, operator):
    operator("payments", "set", "auto_max=3", "daily_max=9")
    operator("payees", "add", "seller")
    failed = running.run("--id", "buyer", *CALL[:-1], "-", "--wait", input="{}")
    assert failed.returncode == 1 and "[invalid_args]" in failed.err
    assert "Effect: UNAVAILABLE" in failed.err and "credits, returned" in failed.err
    kinds = [entry["kind"] for entry in running.json("balance", "-n", 2)["entries"]]
    assert kinds == ["return", "hold"]
    running("payees", "remove", "seller")
    assert running.json("payments")["payees"] == []


def test_a_persons_own_quote_is_declined(running, operator):
    sent = running.run(*CALL)
    assert sent.returncode == 3
    assert running.json("pay", sent.out.strip(), "--reject")["pay_state"] == "rejected"


def test_bad_input_and_agents_move_nothing(running, operator):
    before = running.json("balance")
    for command in (
        ["redeem", "-5"],
        ["redeem", 2**63],
        ["credit", "grant", "buyer", 0],
        ["payments", "set", "auto_max=1.5"],
    ):
        assert "[invalid_amount]" in operator(*command, fails=True)
    assert "not valid JSON" in running.refusal(*CALL[:-1], "{n: 1}")
    assert "[permission_denied]" in running.refusal("payments", env={"ANET_TOKEN": "rtok_any"})
    assert running.json("balance") == before


def test_reconciling_fails_once_the_hub_has_changed_its_books(running, operator):
    operator("redeem", 1, "--ref", "coffee")
    assert "agrees" in running("reconcile")
    with contextlib.closing(sqlite3.connect(running.home.server / "hub.db")) as books, books:
        books.execute("DROP TRIGGER transfers_never_change")  # As the hub's owner could.
        books.execute("UPDATE transfers SET reference = 'tea' WHERE kind = 'redeem'")
    differing = running.run("reconcile")
    assert differing.returncode == 1 and "never ordered" in differing.out
