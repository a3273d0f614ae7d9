"""The shell examples of the docs, run as they are written."""

import re
import subprocess
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def example(page, containing):
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    (block,) = [block for block in blocks if containing in block]
    return block


def run_example(anet, script, env=None):
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        env=anet.env | (env or {}),
        cwd=anet.cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
