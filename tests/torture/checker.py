"""The promises, each as a function that yields a sentence for every breach in the evidence."""

import json
from collections import Counter, defaultdict
from itertools import accumulate, pairwise

from tests.torture.plan import MAKE_A_FILE, PRICES, SLOTS
from tests.torture.signatures import chain_fault, cid, receipt_holds
from tests.torture.wire import ENDED


def check(evidence):
    """The breaches, by promise. A promise that was kept has an empty list."""
    return {promise: list(dict.fromkeys(rule(evidence))) for promise, rule in PROMISES.items()}


def nothing_is_lost(evidence):
    for seen in _told(evidence, "task"):
        task = evidence.tasks.get(seen["id"])
        if task is None:
            yield f"{seen['label']} was acknowledged as {seen['id']}, which the hub does not have"
        elif _job(task)["label"] != seen["label"]:
            yield f"{seen['label']} was acknowledged as {_name(task)}, which is another"
        elif task["version"] < seen["version"]:
            yield f"{_name(task)} has gone back from version {seen['version']}"


def a_resend_makes_no_task(evidence):
    made = Counter(task["retry_of"] or _job(task)["label"] for task in evidence.tasks.values())
    yield from (f"{what} became {count} tasks" for what, count in made.items() if count > 1)


def no_attempt_starts_twice(evidence):
    granted = Counter()
    for task in evidence.tasks.values():
        starts = [move for move in task["timeline"] if move["state"] == "running"]
        if len({move["attempt"] for move in starts}) < len(starts):
            yield f"the hub started an attempt of {_name(task)} twice"
        granted.update((_job(task)["label"], move["actor"]) for move in starts)
    # An agent whose daemon died as it started may have been given no text.
    ran = Counter((run["job"]["label"], run["node"]) for run in evidence.runs if run["job"])
    for label, node in ran - granted:
        yield f"{node} ran {label} {ran[label, node]} times, on {granted[label, node]} starts"
    claims = Counter(run["claim"] for run in evidence.runs)
    yield from (f"{count} agents ran on claim {key}" for key, count in claims.items() if count > 1)


def every_task_ends(evidence):
    """And for a cause: only a kill or a lack of descriptors may cost a run."""
    canceled = {order["id"] for order in _told(evidence, "cancel")}
    for task in evidence.tasks.values():
        causes = {
            None: task["state"] == "completed",
            "interrupted": task["started_at"] is not None,
            "backend_failed": _job(task)["act"] == "fail" or "open files" in (task["detail"] or ""),
            "invalid_output": _job(task)["act"] == "litter",
            "storage_failed": "open files" in (task["detail"] or ""),
            "canceled": bool(canceled & {task["id"], task["parent_id"]}),
            "expired": task["expires_at"] is not None,
            "quote_expired": task["pay_state"] == "expired",
        }
        if task["state"] not in ENDED:
            yield f"{_name(task)} is still {task['state']} ({task['reason']})"
        elif not causes.get(task["reason"]):
            yield f"{_name(task)} is {task['state']} without cause: {task['detail']}"


def no_ended_attempt_changes(evidence):
    for task in evidence.tasks.values():
        for move, following in pairwise(task["timeline"]):
            if move["state"] in ENDED and following["attempt"] <= move["attempt"]:
                yield f"{_name(task)} went from {move['state']} to {following['state']}"
    for seen in _told(evidence, "task"):
        if seen["state"] in ENDED and (task := evidence.tasks.get(seen["id"])):
            now = task
            if task["attempt"] != seen["attempt"]:
                states = {move["attempt"]: move["state"] for move in task["timeline"]}
                now = {"state": states.get(seen["attempt"])}
            for fact in seen.keys() & now.keys() & {"state", "reason", "result", "ended_at"}:
                if seen[fact] != now[fact]:
                    yield f"{_name(task)} ended with the {fact} {seen[fact]}, now {now[fact]}"


def results_are_real_and_kept(evidence):
    runs = {run["claim"]: run for run in evidence.runs}
    for task in _completed(evidence):
        result = json.loads(task["result"])
        if runs.get(result["claim"]) != result or result["job"] != _job(task):
            yield f"{_name(task)} has a result that no agent gave for it"
        elif result["node"] != task["node"]:
            yield f"{_name(task)} has the result of {result['node']}, which it was taken from"
    for node in evidence.chains:
        for task_id, result_cid in _receipts(evidence, node):
            task = evidence.tasks.get(task_id)
            if task and task["attempt"] > 1:
                continue  # The hub refuses what a replaced attempt reports.
            result = task and (task["result"] or task["late_result"])
            if not result or cid(result.encode()) != result_cid:
                yield f"{node} recorded a result for {task_id}, which the hub does not have"


def files_are_kept(evidence):
    kinds = ("result_files", "partial_files")
    on_hub = {f["name"] for task in evidence.tasks.values() for kind in kinds for f in task[kind]}
    for run in evidence.runs:
        made_one = run["job"] and run["job"]["act"] in MAKE_A_FILE
        if made_one and run["claim"] not in on_hub and run["claim"] not in evidence.unsent:
            yield f"the file that {run['node']} made for {run['job']['label']} is gone"


def no_slot_stays_taken(evidence):
    for task in evidence.tasks.values():
        if _job(task)["act"] == "meet" and task["state"] != "completed":
            yield f"{task['node']} could not run {SLOTS} tasks at once at the end"


def credit_is_conserved(evidence):
    grants = {grant["label"]: grant for grant in _told(evidence, "granted")}.values()
    aliases = {ledger["aid"]: node for node, ledger in evidence.ledgers.items()}
    due = Counter()
    for grant in grants:
        due[grant["node"]] += grant["amount"]
    for task in _completed(evidence):
        if task["skill"]:
            due[aliases[task["sender_id"]]] -= PRICES[task["node"]]
            due[task["node"]] += PRICES[task["node"]]
    charges = Counter()
    for node, ledger in evidence.ledgers.items():
        entries = ledger["entries"][::-1]
        balances = list(accumulate((entry["change"] for entry in entries), initial=0))
        if (ledger["balance"], ledger["held"]) != (due[node], 0):
            yield f"{node} has {ledger['balance']} and {ledger['held']} held, not {due[node]} and 0"
        if balances[-1] != ledger["balance"] or min(balances) < 0:
            yield f"the entries of {node} do not add up to its balance, or pass below zero"
        charges.update(entry["task_id"] for entry in entries if entry["kind"] == "hold")
    for task in evidence.tasks.values():
        if charges[task["id"]] > 1:
            yield f"{_name(task)} was charged {charges[task['id']]} times"
        elif task["skill"] and task["started_at"] and not charges[task["id"]]:
            yield f"{_name(task)} ran unpaid"


def every_chain_verifies(evidence):
    receipts = {node: set(_receipts(evidence, node)) for node in evidence.chains}
    for node, chain in evidence.chains.items():
        if fault := chain_fault(chain, evidence.ledgers[node]["aid"]):
            yield f"the chain of {node} is broken: {fault}"
        signed = {facts["task_id"] for facts in _facts(chain, "payment.authorized")}
        for entry in evidence.ledgers[node]["entries"]:
            if entry["kind"] == "hold" and entry["task_id"] not in signed:
                yield f"the chain of {node} lacks its payment for {entry['task_id']}"
    for task in _completed(evidence):
        if not receipt_holds(task, evidence.chains[task["node"]]):
            yield f"the receipt of {_name(task)} does not verify"
        if (task["id"], cid(task["result"].encode())) not in receipts[task["node"]]:
            yield f"the chain of {task['node']} lacks its receipt for {_name(task)}"


def the_stream_skips_nothing(evidence):
    if evidence.moves is None:
        return
    streamed = defaultdict(list)
    for event in evidence.moves[1:]:  # The first is the `reset` with which any stream begins.
        streamed[event["id"]].append(event.get("move"))
    if streamed.pop(None, None):
        yield "a hub could not resume the stream from one of its ids"
    for task_id in streamed.keys() | evidence.tasks.keys():
        moves, timeline = streamed[task_id], evidence.tasks.get(task_id, {}).get("timeline", [])
        if moves != timeline:
            yield f"the stream's {len(moves)} moves of {task_id} are not its {len(timeline)} moves"


def no_request_breaks_a_server(evidence):
    for refusal in _told(evidence, "refused"):
        if refusal["status"] == 500:
            yield f"{refusal['path']} answered 500 for {refusal['label']}"


PROMISES = {
    "No acknowledged task is lost": nothing_is_lost,
    "A resend makes no second task": a_resend_makes_no_task,
    "No attempt starts twice": no_attempt_starts_twice,
    "Every task ends, and for a cause": every_task_ends,
    "No ended attempt changes": no_ended_attempt_changes,
    "Results are real, and kept": results_are_real_and_kept,
    "What an agent made is kept": files_are_kept,
    "No slot stays taken": no_slot_stays_taken,
    "Credit is conserved": credit_is_conserved,
    "Every chain and receipt verifies": every_chain_verifies,
    "The event stream skips nothing": the_stream_skips_nothing,
    "No request breaks a server": no_request_breaks_a_server,
}


def _told(evidence, what):
    return (record for record in evidence.told if record["what"] == what)


def _completed(evidence):
    return (task for task in evidence.tasks.values() if task["state"] == "completed")


def _job(task):
    text = json.loads(task["text"])
    return text.get("args", text)


def _name(task):
    return f"{task['id']} ({_job(task)['label']})"


def _facts(chain, event):
    return (e["payload"] for e in chain["entries"] if e["event_type"] == f"anet.{event}")


def _receipts(evidence, node):
    receipts = _facts(evidence.chains[node], "interaction.receipt")
    return ((facts["task_id"], facts["result_cid"]) for facts in receipts)
