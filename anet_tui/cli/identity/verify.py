"""`anet verify`. A receipt or a chain on disk is checked with no daemon, hub or home."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from anet_tui.cli.support.common import not_blank
from anet_tui.cli.support.output import AsJson, note, print_json, print_text
from anet_tui.cli.support.paths import reading, require_empty, writing
from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import local_time
from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.keys import KeyLog
from hub.protocol.identity.receipts import Receipt, open_receipt, verify_result
from hub.protocol.identity.signing import content_id, unverified
from hub.protocol.tasks.lifecycle import State
from node.identity.export import KEY_LOG, read_proof, verify_chain

RECEIPT, RESULT = "receipt.jws", "result.txt"


_MEANING = "This proves who signed it, not that the work is right."


def _offline(metavar: str, text: str) -> object:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="With no daemon")


def verify(
    task_id: Annotated[
        str | None, typer.Argument(metavar="[TASK]", callback=not_blank, help="A completed task.")
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help=f"Save the task's {RECEIPT}, {KEY_LOG} and {RESULT}."),
    ] = None,
    receipt: Annotated[
        Path | None, _offline("FILE", "A receipt, from `anet verify TASK --export DIR`.")
    ] = None,
    kel: Annotated[Path | None, _offline("FILE", "Its signer's key log, from there too.")] = None,
    result: Annotated[Path | None, _offline("FILE", "The result, or one of its files.")] = None,
    chain: Annotated[Path | None, _offline("DIR", "A chain, from `anet audit --export`.")] = None,
    head: Annotated[str | None, _offline("ID", "An entry that the chain must still have.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check a task's receipt, a saved receipt, or a chain. Exits 1 unless it verifies."""
    ways = [(task_id, export), (receipt, kel, result), (chain, head)]
    mixed = sum(any(given is not None for given in way) for way in ways) > 1
    try:
        if task_id and not mixed:
            facts = _task(task_id, export)
        elif receipt and kel and not mixed:
            facts = _receipt(receipt, kel, result)
        elif chain and not mixed:
            facts = _chain(chain, head)
        else:
            raise typer.BadParameter(
                "Give TASK, or --receipt with --kel, or --chain. "
                "`anet verify TASK --export DIR` saves a receipt and its key log."
            )
    except AnetError as error:
        if as_json:
            print_json({"verified": False, "error": error.reason, "message": error.message})
        raise
    if as_json:
        print_json({"verified": True, **facts})
    else:
        lines = (f"{name:<10} {safe_line(str(fact))}" for name, fact in facts.items())
        print_text("\n".join(["✓ verified", *lines]))
        note(_MEANING)


def _task(task_id: str, export: Path | None) -> dict[str, object]:
    from anet_tui.cli.support.common import call_client

    task = call_client(lambda client: client.hub.task(task_id), as_node=True)
    status, problem = verify_result(task)
    if status == "mismatch":
        raise AnetError(Reason.UNVERIFIED, problem or status)
    if not (task.receipt and task.node_keys and task.result is not None):
        why = "Its node is an outside worker, which signs nothing."
        if task.state is not State.COMPLETED:
            why = f"It is {task.state}, and only a completed task has a receipt."
        elif not task.readable:
            why = "Its receipt is for its sender, the node's owner and network admins."
        raise AnetError(Reason.UNVERIFIED, f"The task cannot be verified. {problem or why}")
    if export:
        require_empty(export)
        with writing(export):
            export.mkdir(parents=True, exist_ok=True)
            (export / RECEIPT).write_text(task.receipt + "\n")
            (export / KEY_LOG).write_text(task.node_keys.model_dump_json(indent=2) + "\n")
            (export / RESULT).write_bytes(task.result.encode())
    return _facts(open_receipt(task.receipt, task.node_keys), "matches")


def _receipt(path: Path, key_log: Path, result: Path | None) -> dict[str, object]:
    jws = _read(path, limits.MIB, "receipt").decode(errors="replace").strip()
    receipt = open_receipt(jws, read_proof(key_log, KeyLog, "key log"))
    if result is None:
        return _facts(receipt, "not checked; give it with --result")
    cid = content_id(_read(result, limits.FILE_BYTES, "result"))
    if cid == receipt.result.text_cid:
        return _facts(receipt, "matches")
    if cid in (file_cid for _, file_cid in receipt.result.files):
        return _facts(receipt, "matches one of its files")
    raise unverified("The result is not the one that the receipt covers")


def _facts(receipt: Receipt, result: str) -> dict[str, object]:
    return {
        "provider": receipt.provider,
        "requester": receipt.requester,
        "task": receipt.task_id,
        "signed": local_time(datetime.fromtimestamp(receipt.at, UTC)),
        "result": result,
    }


def _chain(folder: Path, head: str | None) -> dict[str, object]:
    with reading(folder):
        whole = verify_chain(folder, head)
    if whole.restarted:
        note("The chain says that an earlier one was lost; it tells nothing of the time before.")
    return whole._asdict()


def _read(path: Path, limit: int, what: str) -> bytes:
    with reading(path), path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise unverified(f"{path} is over {limit // limits.MIB} MiB, which no {what} is")
    return data
