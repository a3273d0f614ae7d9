import subprocess
import sys

from hub.protocol.limits import MIB

_NOISY = """
import logging, os, pathlib, sys
from node.logs import LogFile
logging.basicConfig(level="INFO", handlers=[LogFile(pathlib.Path(sys.argv[1]))])
for number in range(5000):
    logging.info("x" * 500)
    os.write(2, b"y" * 500 + b"\\n")
os.write(2, b"a crash's last words")
"""


def test_a_log_that_is_also_stderr_rotates_with_it(tmp_path):
    (log := tmp_path / "daemon.log").touch(0o600)
    with log.open("ab") as stderr:
        subprocess.run([sys.executable, "-c", _NOISY, log], stderr=stderr, check=True)
    files = sorted(tmp_path.glob("daemon.log*"))
    assert [file.name for file in files] == ["daemon.log", "daemon.log.1"]
    assert all(f.stat().st_size < MIB + 2000 and f.stat().st_mode & 0o077 == 0 for f in files)
    assert log.read_text().endswith("a crash's last words")
