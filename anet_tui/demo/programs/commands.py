"""Agents of the `command` runtime: the task on stdin, the result on stdout."""

import ast
import hashlib
import json
import re
import subprocess
import sys
import time
import zipfile
from pathlib import Path

_ANET = [sys.executable, "-P", "-c", "from anet_tui.cli.main import main; main()"]
_MISSPELT = {"recieve": "receive", "seperate": "separate", "teh": "the", "adress": "address"}


def say(line: str) -> None:
    print(line, flush=True)
    time.sleep(0.4)  # Or there would be nothing to watch.


def hand_on(node: str, text: str) -> "subprocess.Popen[str]":
    """Send a subtask to `node`. The run's token in the environment links it to this task."""
    say(f"Asking {node}.")
    return subprocess.Popen(
        [*_ANET, "send", node, text, "--wait"], stdout=subprocess.PIPE, text=True
    )


def files_in(task: str) -> list[Path]:
    """Return the project's Python files that the task names, or else all of them."""
    files = sorted(Path().glob("*.py"))
    return [file for file in files if file.name in task.split()] or files


def planner(task: str) -> None:
    names = " ".join(file.name for file in files_in(task))
    parts = [hand_on("reviewer.py", f"Review {names}"), hand_on("counter.py", f"Measure {names}")]
    for part in parts:
        say(part.communicate()[0].strip())
    if any(part.returncode for part in parts):
        sys.exit("A part did not complete; its branch says why.")


def reviewer(task: str) -> None:
    prose = []
    for file in files_in(task):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.FunctionDef) and not ast.get_docstring(node):
                say(f"{file}:{node.lineno}: {node.name} has no docstring")
            elif isinstance(node, ast.FunctionDef | ast.Module):
                prose.append(ast.get_docstring(node) or "")
    say(hand_on("speller.py", f"Check the spelling: {' '.join(prose)}").communicate()[0].strip())


def counter(task: str) -> None:
    for file in files_in(task):
        text = file.read_text()
        say(f"{file}: {len(text.splitlines())} lines, {len(text.split())} words")


def speller(task: str) -> None:
    wrong = [word for word in re.findall(r"\w+", task.lower()) if word in _MISSPELT]
    for line in [f"{word} should be {_MISSPELT[word]}" for word in wrong] or ["No known slips."]:
        say(line)


def packer(task: str) -> None:
    if (lock := Path("pack.lock")).exists():
        lock.unlink()
        sys.exit("An old pack.lock was in the way. It is removed now, so a retry will work.")
    with zipfile.ZipFile("release.zip", "w") as archive:
        for file in files_in(task):
            archive.write(file)
            say(f"Packed {file}")


def stamp(arguments: str) -> None:
    text = str(json.loads(arguments).get("text", ""))
    print(json.dumps({"sha256": hashlib.sha256(text.encode()).hexdigest()}))


if __name__ == "__main__":
    programs = (planner, reviewer, counter, speller, packer, stamp)
    {program.__name__: program for program in programs}[sys.argv[1]](sys.stdin.read())
