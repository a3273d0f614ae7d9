"""Stands in for `systemctl`, `loginctl` and `launchctl`, and runs what the installed file says.

The first argument is the name that it was called by. Its state is in files in $HOME.
"""

import contextlib
import os
import plistlib
import shlex
import subprocess
import sys
from pathlib import Path

import psutil

HOME = Path.home()
PID = HOME / "service.pid"


def read_unit(file):
    settings = [line.split("=", 1) for line in file.read_text().splitlines() if "=" in line]
    words = {"ExecStart": [], "Environment": []}
    for key, value in settings:
        if key in words:
            words[key] += shlex.split(value.replace("%%", "%"))
    program, *arguments = words["ExecStart"]
    environment = dict(word.split("=", 1) for word in words["Environment"])
    return [program.removeprefix(":"), *arguments], environment


def main_pid():
    with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
        process = psutil.Process(int(PID.read_text()))
        if process.status() != psutil.STATUS_ZOMBIE:
            return process.pid
    return 0


def start(command, environment):
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    environment = {"HOME": str(HOME)} | environment
    process = subprocess.Popen(command, env=environment, cwd=HOME, start_new_session=True, **quiet)
    PID.write_text(str(process.pid))


def main(program, *arguments):
    with (HOME / "calls").open("a") as calls:
        print(program, *arguments, file=calls)
    if (HOME / f"no-{program}").exists():
        sys.exit("Failed to connect to bus")
    match [word for word in arguments if not word.startswith("-")]:
        case ["restart", name]:
            start(*read_unit(HOME / ".config/systemd/user" / name))
        case ["bootstrap", _, file]:
            agent = plistlib.loads(Path(file).read_bytes())
            start(agent["ProgramArguments"], agent["EnvironmentVariables"])
        case ["stop" | "bootout", _] if pid := main_pid():
            os.kill(pid, 15)
        case ["show", _]:
            print(main_pid())
        case ["list", _] if pid := main_pid():
            print(f'{{\n\t"PID" = {pid};\n}};')


if __name__ == "__main__":
    main(*sys.argv[1:])
