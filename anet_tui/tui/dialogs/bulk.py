"""Confirms an action and applies it to every marked row."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Generic, NamedTuple

from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import counted
from anet_tui.tui.dialogs.choose import Choice, Confirm
from anet_tui.tui.input.advice import refusal_text
from anet_tui.tui.widgets.columns import fit
from anet_tui.tui.widgets.notice import tell
from anet_tui.tui.widgets.table import Row, Table
from hub.protocol.errors import AnetError

_MOST_NAMED = 6
_LONGEST_NAME = 60


class BulkAction(NamedTuple, Generic[Row]):
    """How to word an action on the marked rows, and which rows it leaves out."""

    verb: str
    noun: str
    name: Callable[[Row], str]
    unless: Callable[[Row], str | None] = lambda row: None
    harm: str = ""


def none_can(rows: Sequence[Row], unless: Callable[[Row], str | None]) -> str | None:
    """Return why the first row cannot be acted on, if no row can. Otherwise return None."""
    return unless(rows[0]) if all(map(unless, rows)) else None


def _short(name: str) -> str:
    return fit(safe_line(name), _LONGEST_NAME).rstrip()


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(_short, names[:_MOST_NAMED])) + rest


async def confirm_for_marked(
    table: Table[Row], bulk: BulkAction[Row], do: Callable[[Row], Awaitable[object]]
) -> None:
    """Confirm, then call `do` for each marked row, and show any sentence that it returns.

    Failed or skipped rows stay marked.
    """

    async def run(rows: list[Row]) -> None:
        remarks, done = [], 0
        for row in rows:
            try:
                remark = await do(row)
            except AnetError as error:
                remarks.append(f"{safe_line(bulk.name(row))}: {refusal_text(error)}")
                if error.transient:
                    break
            else:
                done += 1
                table.set_marks([row], marked=False)
                remarks += [remark] if isinstance(remark, str) else []
        await report(table, f"Done for {done:,} of {counted(len(rows), bulk.noun)}.", remarks)

    await confirm_together(table, bulk, run)


async def report(table: Table[Row], summary: str, remarks: Sequence[str]) -> None:
    if remarks:
        await table.app.push_screen(Confirm(summary, "\n".join(remarks), no="Close"))
    else:
        tell(table, summary)


async def confirm_together(
    table: Table[Row], bulk: BulkAction[Row], run: Callable[[list[Row]], Awaitable[object]]
) -> None:
    """Confirm, then call `run` once with all the marked rows that the action applies to."""
    marked = table.marked
    rows = [row for row in marked if not bulk.unless(row)]
    lines = [f"· {_short(bulk.name(row))}" for row in rows[:_MOST_NAMED]]
    lines += [f"and {len(rows) - _MOST_NAMED:,} more"] if len(rows) > _MOST_NAMED else []
    lines += ["", bulk.harm] if bulk.harm else []
    if left_out := [row for row in marked if bulk.unless(row)]:
        first = left_out[0]
        example = f"“{_short(bulk.name(first))}”: {bulk.unless(first)}"
        lines += ["", f"Left out: {len(left_out):,}, such as {example}"]
    label = f"{bulk.verb} {counted(len(rows), bulk.noun)}"
    confirm = Confirm(
        f"{label}?", "\n".join(lines), Choice(label, partial(run, rows)), no="Go back"
    )
    await table.app.push_screen(confirm)
