"""The stand-in `anet`: it has the server run its command, passes signals on, and ends likewise.

`forked_anet` puts SOCKET and REAL above this text. It imports only what is built into Python.
"""

# ruff: noqa: F821
import _signal
import _socket
import marshal
import posix
import sys

DAEMON = "--as-the-daemon"


def needs_the_real_program():
    """A fork has no terminal, is no agent's child, and is past reading Python's own variables."""
    special = (b"PYTHON", b"LC_", b"LD_", b"ANET_RUN")
    return (
        any(map(posix.isatty, (0, 1, 2)))
        or posix.environ.get(b"LANG") != b"C.UTF-8"
        or any(name.startswith(special) for name in posix.environ)
    )


if sys.argv[1:] != [DAEMON] and needs_the_real_program():
    posix.execv(REAL, [REAL, *sys.argv[1:]])

server = _socket.socket(_socket.AF_UNIX)
server.connect(SOCKET)
request = marshal.dumps(([REAL, *sys.argv[1:]], posix.environ, posix.umask(0)))
descriptors = (0, 1, 2, posix.open(".", posix.O_RDONLY))
packed = b"".join(number.to_bytes(4, sys.byteorder) for number in descriptors)
server.sendmsg([len(request).to_bytes(4)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
server.sendall(request)
posix.closerange(0, 3)
for number in (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP):
    _signal.signal(number, lambda number, frame: server.send(bytes([number])))

code = int(server.recv(8))
if code < 0:
    if -code != _signal.SIGKILL:
        _signal.signal(-code, _signal.SIG_DFL)
    posix.kill(posix.getpid(), -code)
posix._exit(code)
