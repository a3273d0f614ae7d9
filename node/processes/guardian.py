"""The process that outlives a killed daemon just long enough to end its agents.

Its stdin is a pipe from the daemon, which the kernel closes however the daemon dies. The lines
`+PID` and `-PID` list the agents' sessions, for processes that have lost their mark.
"""

import sys
import time

from node.processes.tree import ProcessSession, end_tree

_EXEC_SECONDS = 0.2


def guard(mark: str) -> None:
    sessions: dict[int, ProcessSession] = {}
    for line in sys.stdin:
        pid = int(line[1:])
        if line.startswith("+"):
            sessions[pid] = ProcessSession(pid)
        else:
            sessions.pop(pid, None)
    end_tree(mark, sessions.values())
    # An agent that the daemon forked as it died shows its mark only once it has been executed.
    time.sleep(_EXEC_SECONDS)
    end_tree(mark)


if __name__ == "__main__":
    guard(sys.argv[1])
