"""An `anet` program that starts in milliseconds, by forking a server that has imported anet.

Each command still has its own process, environment, folder, streams and exit status. But its pid
is not the one that the caller started, its parent is the server, and its imports are done. A test
about any of those runs the real program.
"""

import atexit
import functools
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

_HERE = Path(__file__).parent


@functools.cache
def forked_anet(programs, *prefix):
    """Start a server for the `anet` in `programs`, under `prefix`. Return its stand-in's path."""
    folder = Path(tempfile.mkdtemp(prefix="anet-fork-"))
    program = folder / "anet"
    program.write_text(
        f"#!{sys.executable} -IS\n"
        f"SOCKET, REAL = {str(folder / 'socket')!r}, {str(programs / 'anet')!r}\n"
        + (_HERE / "client.py").read_text()
    )
    program.chmod(0o755)
    # A release makes its homes with no shortcut, as its users did.
    shortcuts = [_HERE.with_name("shortcuts.py")] if programs == Path(sys.executable).parent else []
    with socket.create_server(str(folder / "socket"), family=socket.AF_UNIX) as listener:
        script = [_HERE / "server.py", str(listener.fileno()), program, *shortcuts]
        server = subprocess.Popen(
            [*prefix, programs / "python", "-P", *script],
            env={"HOME": str(folder), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"},
            cwd="/",
            stdin=subprocess.PIPE,  # It ends when this closes, however the tests end.
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.communicate)
    return program
