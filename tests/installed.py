"""Drives an installed `anet` as a newcomer would. Run: python -m tests.installed BIN_FOLDER"""

import subprocess
import sys
from pathlib import Path

from tests.bench.measure import throwaway_anet
from tests.support.terminal import Terminal


def main(folder):
    program = str(Path(folder) / "anet")
    with throwaway_anet() as anet:

        def run(*arguments, text=None):
            return subprocess.check_output(
                [program, *arguments], input=text, env=anet.env, cwd=anet.cwd, text=True
            )

        run("up", "--port", "0")
        run("node", "create", "shouter", "--runtime", "command", "--", "tr", "a-z", "A-Z")
        assert run("send", "shouter", "--wait", text="installed") == "INSTALLED"
        with Terminal([program, "tui"], anet.env, anet.cwd) as terminal:
            terminal.see("1/1 online")
            terminal.type("2")
            terminal.see("shouter", "idle")
            terminal.type("q")
            assert terminal.exit_code() == 0
    print("The installed anet works.")


if __name__ == "__main__":
    main(sys.argv[1])
