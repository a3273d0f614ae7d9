"""The attempts of a task that was stopped and went on, shown as one run."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from hub.protocol import limits
from hub.protocol.tasks import Diff


def as_one_run(outputs: Sequence[Mapping[str, Any]]) -> dict[str, object]:
    """`outputs` are oldest first."""
    written = [output["partial_output"] for output in outputs if output["partial_output"]]
    diffs = [Diff.model_validate_json(output["diff"]) for output in outputs if output["diff"]]
    return {
        "partial_output": "\n\n".join(written) or None,
        "steps": [step for output in outputs for step in json.loads(output["steps"])],
        "diff": _in_sequence(diffs) if diffs else None,
    }


def _in_sequence(diffs: list[Diff]) -> Diff:
    """`git apply` takes several patches of one file in a row."""
    patch = "".join(diff.patch or "" for diff in diffs)
    whole = all(diff.patch is not None for diff in diffs) and len(patch) <= limits.TEXT_BYTES
    summary = "; then ".join(diff.summary for diff in diffs)
    return diffs[-1].model_copy(
        update={"summary": summary[:4_000], "patch": patch if whole else None}
    )
