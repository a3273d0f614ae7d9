import shlex
import shutil

import pytest

from tests.support.docs import example, run_example
from tests.support.machines import join_words

pytestmark = pytest.mark.slow


def test_the_docs_steps_move_a_hub_with_all_that_it_holds(machine):
    laptop, server, desktop, ci = map(machine, ("laptop", "server", "desktop", "ci"))
    laptop.up()
    desktop(*join_words(laptop))
    for home, alias in ((laptop, "here"), (desktop, "there")):
        home("node", "create", alias, "--runtime", "echo")
    done = laptop.json("send", "here", "history", "--wait")
    laptop("credit", "grant", "here", 5, "--yes", env=laptop.as_operator)
    laptop("schedule", "add", "here", "nightly", "--cron", "@yearly")
    token = laptop("token", "create", "--send-to", "there").strip()
    desktop("down")
    queued = laptop("send", "there", "still queued").strip()

    run_example(laptop, example("service.md", "-cf hub.tar"))
    assert (laptop.cwd / "hub.tar").stat().st_mode & 0o077 == 0
    shutil.move(laptop.cwd / "hub.tar", server.cwd)
    steps, outward = example("service.md", "-xf hub.tar"), "--public-url https://hub.example:9200"
    on_loopback = steps.replace("0.0.0.0", "127.0.0.1").replace(outward, "--port 0")
    line = shlex.split(run_example(server, on_loopback))[1:]
    laptop(*line, "--yes")
    desktop(*join_words(server), "--yes")

    assert laptop("task", "watch", queued) == "still queued"
    assert server("task", "get", done["id"], "--result") == "history"
    assert server.json("send", "here", "again", "--wait")["node_aid"] == done["node_aid"]
    assert laptop.json("--id", "here", "balance")["balance"] == 5
    assert "nightly" in server("schedule", "ls")
    ci.env |= {"ANET_HUB": line[1], "ANET_TOKEN": token}
    assert "[certificate_mismatch]" in ci.refusal("task", "ls")
    assert ci("send", "there", "ci", "--wait", env={"ANET_FINGERPRINT": line[-1]}) == "ci"

    assert "treated as a restored backup" in laptop.run("leave", "--yes").err
    laptop("up", "--port", 0)
    assert laptop.json("task", "get", queued)["reason"] == "interrupted"
