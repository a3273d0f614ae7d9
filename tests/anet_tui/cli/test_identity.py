import asyncio
import json
import shutil

import pytest

from node.identity.export import verify_chain
from tests.support.command import BIN
from tests.support.terminal import ENTER, Terminal
from tests.support.waiting import until

PASSPHRASE = "seven lamps at noon"


def test_choosing_an_identity_never_falls_back(running):
    def chosen(*arguments, **env):
        return running.json(*arguments, "identity", "status", env=env)["alias"]

    aid = running("id", "new", "me").strip()
    assert [(i["alias"], i["default"]) for i in running.json("id", "ls")] == [
        ("echo", True),
        ("me", False),
    ]
    running("id", "use", aid)
    assert chosen(ANET_DATA_DIR=str(running.home.path)) == "me"
    assert chosen(ANET_DATA_DIR=str(running.home.nodes / "echo")) == "echo"
    assert chosen("--id", "echo", ANET_ID="nobody") == "echo"
    assert "--id" in running.refusal("--id", "nobody", "node", "ls")
    assert "ANET_ID" in running.refusal("status", env={"ANET_ID": "nobody"})
    gone = {"ANET_DATA_DIR": str(running.home.nodes / "gone")}
    assert "ANET_DATA_DIR" in running.refusal("send", "echo", "hi", env=gone)
    assert running.json("--id", "me", "message", "echo", "hi")["sender"] == "me"
    running("id", "rm", "me", "--yes")
    assert chosen() == "echo"


def test_protect_rotate_lose_and_recover(running, tmp_path):
    aid = running("id", "new", "keeper").strip()
    me, env = ["--id", "keeper", "identity"], running.as_operator
    assert "identity protect" in running.refusal(*me, "rotate", "--yes", env=env)
    assert "[tty_required]" in running.refusal(*me, "protect", "--yes", input=PASSPHRASE)
    assert "12 characters" in running.refusal(*me, "protect", "--yes", input="short", env=env)
    with Terminal([BIN / "anet", *me, "protect"], running.env, running.cwd) as terminal:
        for prompt, typed in (("reset", "y"), ("Passphrase", PASSPHRASE), ("Repeat", PASSPHRASE)):
            terminal.see(prompt)
            until(lambda: terminal.output.endswith(b": "))  # The space comes once echo is off.
            terminal.type(typed, ENTER)
        assert terminal.exit_code() == 0 and PASSPHRASE.encode() not in terminal.output
    words = "a different set of words"
    rotate = [*me, "rotate", "--new-recovery", "--yes"]
    assert "no longer work" in running.run(*rotate, input=f"{PASSPHRASE}\n{words}\n", env=env).err
    copy = shutil.copy(running.json(*me, "status")["recovery_file"], tmp_path)

    running("id", "rm", "keeper", "--yes")
    assert running("identity", "recover", copy, "--yes", input=words, env=env).strip() == aid
    assert "#2" in running(*me, "status")
    running("--id", "keeper", "audit", "--export", tmp_path / "chain")
    assert running.json("verify", "--chain", tmp_path / "chain")["restarted"]
    assert words not in running.home.log_file.read_text()


def test_proofs_are_checked_with_no_home(running, machine, tmp_path):
    task = running.json("send", "echo", "secret words\n", "--wait")
    proof, chain, reader = tmp_path / "proof", tmp_path / "chain", machine("reader")
    assert running.json("verify", task["id"], "--export", proof)["provider"] == task["node_aid"]
    offline = ["verify", "--receipt", proof / "receipt.jws", "--kel", proof / "kel.json"]
    offline += ["--result", proof / "result.txt"]
    assert reader.json(*offline)["result"] == "matches"
    (proof / "result.txt").write_text("secret words")
    assert "The result is not" in reader.refusal(*offline)

    audit = ["--id", "echo", "audit"]
    filters = ["--type", "interaction.receipt", "--since", "1h", "--peer", "admin"]
    (entry,) = running.json(*audit, *filters)
    assert entry["payload"]["task_id"] == task["id"]
    assert running.json(*audit, "--since", "2999-01-01") == []
    assert "delegation.received" in running(*audit)
    head = running(*audit, "--export", chain).strip()
    assert "not empty" in running.refusal(*audit, "--export", chain)
    assert head == entry["id"] and head in reader("verify", "--chain", chain, "--head", head)
    lines = (chain / "chain.jsonl").read_text()
    assert "secret" not in lines
    (chain / "chain.jsonl").write_text(lines.replace(task["id"], "another"))
    failed = reader.run("verify", "--chain", chain, "--json")
    assert failed.returncode == 1 and "has been changed" in json.loads(failed.out)["message"]
    assert not reader.home.path.exists()


@pytest.mark.slow
async def test_a_long_chain_is_exported_page_by_page(anet, daemon, client, tmp_path):
    await client.create_node(alias="busy", runtime="manual")
    notary = daemon.fleet.running("busy").notary
    await asyncio.gather(*(notary.note("message.sent") for _ in range(2_001)))
    head = await asyncio.to_thread(anet, "audit", "--export", tmp_path / "chain")
    assert verify_chain(tmp_path / "chain", head.strip()).length == 2_001
