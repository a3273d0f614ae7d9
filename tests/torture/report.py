"""What a run prints: what happened, and whether each promise was kept."""

import os
from collections import Counter, defaultdict

_SHOWN = 10


def report(happened, evidence, breaches):
    tasks = evidence.tasks.values()
    by_kind = defaultdict(Counter)
    for (kind, target), count in sorted(happened.faults.items()):
        by_kind[kind][target] = count
    rows = {
        "seconds": f"{happened.seconds:,.0f}, and {sum(os.times()[:4]):,.0f} of CPU",
        "tasks": _breakdown(Counter(task["reason"] or task["state"] for task in tasks)),
        "paid": f"{sum(task['pay_state'] in ('released', 'returned') for task in tasks):,}",
        "delegated": f"{sum(bool(task['parent_id']) for task in tasks):,}",
        "attempts": f"{sum(task['attempt'] for task in tasks):,}",
        "agents run": f"{len(evidence.runs):,}",
        "chain entries": f"{sum(len(chain['entries']) for chain in evidence.chains.values()):,}",
        "clock jump": "none; that needs Linux and a C compiler",
        **{kind: _breakdown(targets) for kind, targets in by_kind.items()},
        **{harm: f"{count:,}" for harm, count in sorted(happened.harm.items())},
    }
    lines = [*(f"{name:<28}{value}" for name, value in rows.items()), ""]
    for promise, found in breaches.items():
        lines.append(f"BROKEN  {promise}: {len(found):,}" if found else f"kept    {promise}")
        lines += [f"          {breach}" for breach in found[:_SHOWN]]
    if happened.stuck:
        lines.append(f"STUCK   {happened.stuck}")
    return "\n".join(lines)


def _breakdown(counts):
    parts = ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
    return f"{counts.total():,} ({parts})"
