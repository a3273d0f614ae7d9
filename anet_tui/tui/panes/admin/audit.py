"""The audit log view: changes in this network, and to accounts, which belong to no network."""

from zoneinfo import ZoneInfo

from anet_tui.formatting.schedules import local_zone
from anet_tui.tui.input.actions import view_action
from anet_tui.tui.panes.base.fetched_view import Facts, FetchedView
from anet_tui.tui.panes.base.paged_pane import hub_order, page_place
from anet_tui.tui.widgets.labels import age_label, local_time
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.accounts.audit import AuditQuery
from hub.protocol.accounts.models import AuditRow
from hub.protocol.base import build
from hub.protocol.errors import AnetError

_COLUMNS: list[Column[AuditRow]] = [
    Column("AGE", lambda row: age_label(row.created_at), 4),
    Column("USER", lambda row: Span(row.username or "-"), 14, fitted=True),
    Column("ACTION", lambda row: Span(row.action, "bold"), 24, fitted=True),
    Column("WHAT", lambda row: muted(row.detail or row.target_id or "")),
]
_SORTS = {"AGE": "age", "USER": "user", "ACTION": "action", "WHAT": "what"}


def _zone() -> ZoneInfo | None:
    try:
        return ZoneInfo(local_zone())
    except (AnetError, KeyError, ValueError, OSError):
        return None


class AuditView(FetchedView[AuditRow]):
    TITLE = "Audit log"
    EMPTY = "Nothing is logged here."
    ABOUT = "Admins read the whole network's log, others their own entries."
    PAGE_ROWS = 200

    def __init__(self, room: Room) -> None:
        super().__init__(room, Table(_COLUMNS, lambda row: row.id))
        self._cursors: list[str | None] = [None]
        """Where each page begins, up to the one shown."""
        self._older: str | None = None
        self._order = self.table.order

    async def fetch(self) -> list[AuditRow] | None:
        cursors = self._cursors
        asked = {"search": self.search or None, "zone": _zone(), **hub_order(self.table, _SORTS)}
        where = {"seen_from": self.me.network_id, "limit": self.PAGE_ROWS, "cursor": cursors[-1]}
        page = await self.accounts.audit_log(build(AuditQuery, **asked, **where))
        if cursors is not self._cursors:
            return None  # Whatever changed the question has asked for another load.
        self._older = page.next_cursor
        # The table reverses a list that has no sorted column.
        return sorted(page.logs, key=lambda row: row.id, reverse=True)

    def matches(self, row: AuditRow) -> bool:
        """Return True, since the hub has already applied the filter."""
        return True

    def facts(self, row: AuditRow) -> Facts:
        return {
            "Action": row.action,
            "By": " from ".join(filter(None, (row.username or "nobody known", row.ip))),
            "At": local_time(row.created_at),
            "What": " · ".join(filter(None, (row.detail, row.target_id))),
        }

    def place(self) -> str:
        return page_place(len(self._cursors), self._older is not None, self.table)

    def on_table_rearranged(self) -> None:
        if self.table.order != self._order:
            self._order = self.table.order
            self._turn_to([None])

    def search_changed(self) -> None:
        self._turn_to([None])

    @view_action(
        "]",
        "older",
        "Show the next page",
        unless=lambda view: None if view._older else "This is the last page.",
    )
    def older(self) -> None:
        self._turn_to([*self._cursors, self._older])

    @view_action(
        "[",
        "newer",
        "Show the previous page",
        unless=lambda view: None if len(view._cursors) > 1 else "This is the first page.",
    )
    def newer(self) -> None:
        self._turn_to(self._cursors[:-1])

    def _turn_to(self, cursors: list[str | None]) -> None:
        self._cursors, self._older, self._rows = cursors, None, None
        self.redraw()
        self.reload()
