"""The run that is part of the test suite."""

import os

import uvloop

from tests.torture.checker import check
from tests.torture.clock import CAN_JUMP
from tests.torture.evidence import Evidence
from tests.torture.folder import Folder
from tests.torture.plan import SLOTS
from tests.torture.report import report
from tests.torture.run import Options, Run

SECONDS = 900
"""For a machine that is busy with much else."""


def short_run(path, database=None):
    """Its evidence, once that shows every promise kept under every kind of fault."""
    folder = Folder(path)
    options = Options(seed=1, tasks=300, kills=9, silence=2)
    happened = uvloop.run(Run(folder, options, database).play())
    evidence = Evidence.read(folder)
    breaches = check(evidence)
    assert not (happened.stuck or any(breaches.values())), report(happened, evidence, breaches)

    killed = {target for kind, target in happened.faults if kind == "kill"}
    assert killed >= {"hub", "a", "b", "sender-0", "sender-1", *["hub-2"] * bool(database)}
    assert CAN_JUMP or os.environ.get("CI") != "true", "no clock was made to jump"
    completed = [task for task in evidence.tasks.values() if task["state"] == "completed"]
    assert len(completed) > options.tasks / 2
    assert any(task["skill"] for task in completed)
    assert any(task["parent_id"] for task in completed)
    assert any(task["result_files"] for task in completed) and evidence.unsent
    assert any(task["partial_files"] for task in evidence.tasks.values())
    assert sum('"meet"' in task["text"] for task in completed) == SLOTS * len(evidence.chains)
    return happened, evidence
