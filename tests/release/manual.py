"""The commands in a release's README and docs, and a shell that runs them as they are written."""

import re
import subprocess
from dataclasses import dataclass

from tests.support.command import UNPRIVILEGED
from tests.support.terminal import ENTER, Terminal
from tests.support.waiting import until

NOT_RUN = {
    ("README", "anet tui"): "It installs anet from a package index; `.ci/installed` does that.",
    ("README", "pytest"): "It installs from a package index, and runs these very tests.",
    ("control-room", "--snapshot-update"): "It runs anet's own tests, and rewrites their files.",
    ("deploy", "sudo"): "It needs sudo and the system's PostgreSQL, and runs no anet.",
    ("reliability", "tests.torture"): "It runs anet's own tests, some of them for many minutes.",
}
"""By a page and some words of the block. test_examples.py runs every other block."""

YES = ("[y/N]", "y")


@dataclass(frozen=True)
class Block:
    page: str
    text: str

    def has(self, page, words):
        return page == self.page and words in self.text

    @property
    def commands(self):
        return [line for line in re.split(r"(?<!\\)\n", self.text) if line]


def pages(release):
    files = [release.source / "README.md", *sorted(release.source.glob("docs/**/*.md"))]
    return {file.stem: file.read_text() for file in files}


def blocks(release):
    return [
        Block(page, text)
        for page, whole in pages(release).items()
        for text in re.findall(r"```sh\n(.*?)```", whole, re.DOTALL)
    ]


def inline_code(release):
    """Each `span` outside a block, with its page."""
    for page, whole in pages(release).items():
        for span in re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", whole, flags=re.DOTALL)):
            yield page, " ".join(span.replace("\\|", "|").split())


class Example:
    """A block, whose commands a test takes in their order."""

    def __init__(self, commands):
        self.left = commands

    def take(self, count=None):
        taken = self.left[:count]
        self.left = self.left[len(taken) :]
        return taken

    def run(self, anet, count=None, fill=None, exits=0, answers=()):
        """Run the next `count` commands, or all, in one shell, and return what they print.

        `fill` replaces placeholders. With `answers`, pairs of a prompt and what to type, the shell
        has a terminal.
        """
        if answers:
            with self.start(anet, count, fill) as terminal:
                _answer(terminal, answers)
                assert terminal.exit_code() == exits, terminal.text
                return terminal.output.decode()
        done = subprocess.run(
            self._shell(count, fill),
            env=anet.env | {"PATH": anet.path_for_scripts},
            cwd=anet.cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == exits, done.stdout + done.stderr
        return done.stdout

    def start(self, anet, count=None, fill=None):
        return Terminal(self._shell(count, fill), anet.env, anet.cwd, (160, 50))

    def pass_over(self, words, reason):
        assert words in self.take(1)[0] and reason

    def pass_over_pip(self):
        self.pass_over("pip install", "it needs a package index, and the tests have every extra")

    def _shell(self, count, fill):
        script = "\n".join(self.take(count))
        assert script
        for placeholder, value in (fill or {}).items():
            assert placeholder in script
            script = script.replace(placeholder, str(value))
        return [*UNPRIVILEGED, "bash", "-eo", "pipefail", "-c", script]


def _answer(terminal, answers):
    read = 0
    for prompt, answer in answers:
        read = _end_of(prompt.encode(), terminal, read)
        # A hidden prompt discards what was typed before it wrote its last space.
        read = _end_of(b": ", terminal, read)
        terminal.type(answer, ENTER)


def _end_of(prompt, terminal, start):
    until(lambda: prompt in terminal.output[start:] or terminal.process.poll() is not None, 60)
    assert prompt in terminal.output[start:], f"no {prompt} in:\n{terminal.text}"
    return terminal.output.index(prompt, start) + len(prompt)
