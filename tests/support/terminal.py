"""A real program in a real pseudo-terminal, with the screen that a person would see."""

import contextlib
import fcntl
import os
import select
import struct
import subprocess
import sys
import termios
import threading

import psutil
import pyte

from tests.support.waiting import PATIENCE, until

ENTER, ESCAPE, TAB, DOWN, NEW_LINE, CTRL_C = "\r", "\x1b", "\t", "\x1b[B", "\n", "\x03"

# Makes the pseudo-terminal the program's controlling one, as a terminal emulator does.
_LOGIN = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


def open_pty(columns, rows):
    near, far = os.openpty()
    fcntl.ioctl(far, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
    return near, far


class Terminal:
    def __init__(self, command, env, cwd, size=(80, 24), controlling=True):
        self.output = b""
        """Every byte that the program has written."""
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self._changed = threading.Condition()
        self._closing = False
        self._near, far = open_pty(*size)
        self.process = subprocess.Popen(
            [sys.executable, "-ISc", _LOGIN, *command] if controlling else command,
            env={**env, "TERM": "xterm-256color"},
            cwd=cwd,
            stdin=far,
            stdout=far,
            stderr=far,
        )
        os.close(far)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self.close()

    @property
    def text(self):
        with self._changed:
            lines, columns = range(self._screen.lines), range(self._screen.columns)
            return "\n".join(
                "".join(self._screen.buffer[y][x].data for x in columns) for y in lines
            )

    def type(self, *keys):
        data = "".join(keys).encode(errors="surrogateescape")
        while data:
            data = data[os.write(self._near, data) :]

    def paste(self, text):
        self.type("\x1b[200~", text.replace("\n", "\r"), "\x1b[201~")

    def see(self, *texts, without=()):
        """Wait until the screen shows all of `texts`, and none of `without`."""

        def shown():
            screen = self.text
            return all(t in screen for t in texts) and not any(t in screen for t in without)

        with self._changed:
            assert self._changed.wait_for(shown, PATIENCE), f"no {texts} in:\n{self.text}"

    def wait_until_reading(self):
        """Python misses a Ctrl-C that comes between printing a prompt and reading the answer."""
        process = psutil.Process(self.process.pid)
        until(lambda: process.status() == psutil.STATUS_SLEEPING)

    def exit_code(self):
        code = self.process.wait(PATIENCE)
        self._reader.join(PATIENCE)
        return code

    def close(self):
        """As when the window is closed, or ssh drops."""
        if not self._closing:
            self._closing = True
            self._reader.join()
            os.close(self._near)

    def _read(self):
        with contextlib.suppress(OSError):  # Linux ends a pseudo-terminal's output with EIO.
            while not self._closing:
                if select.select([self._near], [], [], 0.05)[0]:
                    if not (data := os.read(self._near, 65_536)):
                        return
                    with self._changed:
                        self.output += data
                        self._stream.feed(data)
                        self._changed.notify_all()
