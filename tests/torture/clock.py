"""A wall clock for one process, which can be set while it runs."""

import shutil
import struct
import subprocess
import sys
from pathlib import Path

# Not libfaketime: with 0.9.10 preloaded, Python's `time.sleep` fails.
CAN_JUMP = sys.platform == "linux" and shutil.which("cc") is not None


class Clock:
    def __init__(self, folder, name):
        self._offset, library = folder / f"{name}.clock", folder / "clock.so"
        self._offset.write_bytes(bytes(8))
        self.env = {}
        """For the process that is to go by it."""
        if CAN_JUMP:
            if not library.exists():
                source = Path(__file__).with_suffix(".c")
                subprocess.run(
                    ["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True
                )
            self.env = {"LD_PRELOAD": str(library), "CLOCK_OFFSET": str(self._offset)}

    def set(self, seconds_ahead):
        with self._offset.open("r+b") as file:
            file.write(struct.pack("q", seconds_ahead))
