"""Who changed what: in this network, and in accounts, which belong to no network."""

from anet_tui.panes.paged import page_place
from anet_tui.panes.view import Facts, FetchedView
from anet_tui.room.access import Need
from anet_tui.room.actions import action
from anet_tui.room.labels import age_label, local_time
from anet_tui.room.spans import Span, muted
from anet_tui.screens.room import Room
from anet_tui.widgets.table import Column, Table
from hub.protocol.accounts import AuditFilter, AuditRow

_COLUMNS: list[Column[AuditRow]] = [
    Column("AGE", lambda row: age_label(row.created_at), 4),
    Column("USER", lambda row: Span(row.username or "-"), 14, fitted=True),
    Column("ACTION", lambda row: Span(row.action, "bold"), 24, fitted=True),
    Column("WHAT", lambda row: muted(row.detail or row.target_id or "")),
]


class AuditView(FetchedView[AuditRow]):
    TITLE = "Audit log"
    EMPTY = "Nothing is logged here."
    ABOUT = "Admins read the whole network's log, others their own entries."
    PAGE_ROWS = 200
    MOST_REQUESTS = 25
    """The hub matches no text, so a filter reads back this far before `]` has to ask for more."""

    def __init__(self, room: Room) -> None:
        super().__init__(room, Table(_COLUMNS, lambda row: row.id))
        self._cursors: list[str | None] = [None]
        """Where each page begins, up to the one shown."""
        self._older: str | None = None

    async def fetch(self) -> list[AuditRow] | None:
        rows: list[AuditRow] = []
        cursors = self._cursors
        cursor, here = cursors[-1], (self.me.network_id, None)
        for _ in range(self.MOST_REQUESTS):
            page = await self.accounts.audit_log(AuditFilter(limit=self.PAGE_ROWS, cursor=cursor))
            if cursors is not self._cursors:
                return None  # Whatever changed the question has asked for another load.
            rows += [row for row in page.logs if row.network_id in here and self.matches(row)]
            cursor = page.next_cursor
            if cursor is None or len(rows) >= self.PAGE_ROWS:
                break
        self._older = cursor
        return rows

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
        self.redraw()

    def no_match(self) -> str:
        return "No match this far back; ] searches on." if self._older else super().no_match()

    def search_changed(self) -> None:
        self._turn_to([None])

    @action(
        "]",
        "older",
        "Show the next older page",
        needs=Need.NOTHING,
        unless=lambda view: None if view._older else "There is nothing older.",
    )
    def older(self) -> None:
        self._turn_to([*self._cursors, self._older])

    @action(
        "[",
        "newer",
        "Show the next newer page",
        needs=Need.NOTHING,
        unless=lambda view: None if len(view._cursors) > 1 else "This is the newest page.",
    )
    def newer(self) -> None:
        self._turn_to(self._cursors[:-1])

    def _turn_to(self, cursors: list[str | None]) -> None:
        self._cursors, self._older, self._rows = cursors, None, None
        self.redraw()
        self.reload()
