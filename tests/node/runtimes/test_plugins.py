"""Runtimes from another package, installed on a path that only these commands search."""

import subprocess
import sys

import pytest

PARROT = """
from node.runtimes.catalog import RuntimeInfo

INFO = RuntimeInfo("parrot", "Says it twice", "parrot:Parrot", markdown=False)


class Parrot:
    def __init__(self, config):
        pass

    async def run(self, turn):
        return turn.text * 2
"""
ENTRY_POINTS = """
[anet.runtimes]
parrot = parrot:INFO
echo = parrot:INFO
absent = no_such_module:INFO
mistaken = parrot:Parrot
"""


@pytest.fixture
def installed(tmp_path, anet):
    record = tmp_path / "site" / "parrot-1.0.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: parrot\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(ENTRY_POINTS)
    (record.parent / "parrot.py").write_text(PARROT)
    anet.env["PYTHONPATH"] = str(record.parent)


@pytest.mark.slow
def test_a_plugin_runs_and_replaces_no_built_in(anet, installed):
    anet.up()
    for runtime, result in (("parrot", "hihi"), ("echo", "hi")):
        anet("node", "create", runtime, "--runtime", runtime)
        assert anet("send", runtime, "hi", "--wait").strip() == result
    assert "No module named" in anet.refusal("node", "create", "x", "--runtime", "absent")


def test_a_broken_plugin_is_listed_as_broken(anet, installed):
    source = "from node.runtimes.catalog import RUNTIMES\n"
    source += "for name, info in RUNTIMES.items(): print(name, info.summary)"
    listed = subprocess.check_output([sys.executable, "-c", source], env=anet.env, text=True)
    for start in ("parrot Says", "echo Not an AI", "absent Broken", "mistaken Broken"):
        assert f"\n{start}" in listed
