"""A short run keeps every promise, and the checker notices when its evidence says otherwise."""

import copy

import pytest

from tests.torture import checker
from tests.torture.short import SECONDS, short_run

pytestmark = [pytest.mark.slow, pytest.mark.timeout(SECONDS)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return short_run(tmp_path_factory.mktemp("torture"))


def test_every_fault_of_the_road_met_some_traffic(run):
    happened, _ = run
    assert set(happened.harm) == {
        "connections cut",
        "connections stalled",
        "connections left half open",
        "replies lost",
        "requests repeated",
    }


def paid_task(evidence):
    """One that completed at its first attempt, before its sender's eyes."""
    seen = {told["id"] for told in evidence.told if told.get("state") == "completed"}
    tasks = (task for task in evidence.tasks.values() if task["id"] in seen)
    return next(task for task in tasks if task["skill"] and task["attempt"] == 1)


def entries(evidence, task):
    return evidence.chains[task["node"]]["entries"]


def charge_again(evidence, task):
    for ledger in evidence.ledgers.values():
        holds = [e for e in ledger["entries"] if (e["kind"], e["task_id"]) == ("hold", task["id"])]
        ledger["entries"] += [hold | {"change": 0} for hold in holds]


FORGERIES = {
    "a second task for one send": (
        checker.a_resend_makes_no_task,
        lambda evidence, task: evidence.tasks.update(twin=task | {"id": "twin"}),
    ),
    "two agents on one claim": (
        checker.no_attempt_starts_twice,
        lambda evidence, task: evidence.runs.append(evidence.runs[0] | {"job": None}),
    ),
    "a task left running": (
        checker.every_task_ends,
        lambda evidence, task: task.update(state="running"),
    ),
    "a task that timed out": (
        checker.every_task_ends,
        lambda evidence, task: task.update(state="failed", reason="timeout"),
    ),
    "another result than was told": (
        checker.no_ended_attempt_changes,
        lambda evidence, task: task.update(result="{}"),
    ),
    "a result that no agent gave": (
        checker.results_are_real_and_kept,
        lambda evidence, task: evidence.runs.clear(),
    ),
    "a result that never left its node": (
        checker.results_are_real_and_kept,
        lambda evidence, task: task.update(state="failed", result=None, late_result=None),
    ),
    "a file that is gone": (
        checker.files_are_kept,
        lambda evidence, task: evidence.runs.append(
            {"node": "worker-a", "claim": "lost", "job": {"act": "fail", "label": "errand-0"}}
        ),
    ),
    "a slot that stays taken": (
        checker.no_slot_stays_taken,
        lambda evidence, task: next(
            each for each in evidence.tasks.values() if '"meet"' in each["text"]
        ).update(state="failed"),
    ),
    "credit still held": (
        checker.credit_is_conserved,
        lambda evidence, task: evidence.ledgers["boss-a"].update(held=3),
    ),
    "a seller paid for a failure": (
        checker.credit_is_conserved,
        lambda evidence, task: task.update(state="failed"),
    ),
    "a second charge": (checker.credit_is_conserved, charge_again),
    "an entry changed": (
        checker.every_chain_verifies,
        lambda evidence, task: entries(evidence, task)[1].update(timestamp=0),
    ),
    "an entry removed": (
        checker.every_chain_verifies,
        lambda evidence, task: entries(evidence, task).pop(0),
    ),
    "a receipt for another text": (
        checker.every_chain_verifies,
        lambda evidence, task: task.update(text=task["text"] + " "),
    ),
    "an event skipped": (
        checker.the_stream_skips_nothing,
        lambda evidence, task: evidence.moves.pop(100),
    ),
    "an event repeated": (
        checker.the_stream_skips_nothing,
        lambda evidence, task: evidence.moves.append(evidence.moves[-1]),
    ),
    "a fault of the server's own": (
        checker.no_request_breaks_a_server,
        lambda evidence, task: evidence.told.append(
            {"what": "refused", "status": 500, "path": "/v1/tasks", "label": "errand-0"}
        ),
    ),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_the_checker_notices(run, forgery):
    (rule, forge), evidence = FORGERIES[forgery], copy.deepcopy(run[1])
    forge(evidence, paid_task(evidence))
    assert list(rule(evidence))
