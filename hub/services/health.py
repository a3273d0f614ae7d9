"""Report whether the hub can take work, and if not, why."""

from hub.protocol.errors import AnetError, Reason
from hub.store.store import Store
from hub.support.background import Background, failing

_AWAY = "The hub cannot reach its database; try again once PostgreSQL is up."


class Health:
    def __init__(self, store: Store, background: Background) -> None:
        self._store = store
        self._background = background

    def problem(self, reachable: bool) -> AnetError | None:
        """Return the full problem, for the operator. Pass in `database_is_reachable()`."""
        away = None if reachable else AnetError(Reason.STORAGE_FAILED, _AWAY)
        return self._store.problem() or away

    def public_problem(self, reachable: bool) -> AnetError | None:
        """Return the problem for public display, without paths or other machine details."""
        if not reachable:
            return AnetError(Reason.STORAGE_FAILED, _AWAY)
        problem = self._store.problem()
        if problem and problem.reason is not Reason.DISK_FULL:
            return AnetError(problem.reason, "The hub's storage is failing.", case="hub_failing")
        if not problem and any(loop.owner is self._background for loop in failing()):
            return AnetError(Reason.INTERNAL, "A job of the hub keeps failing.", case="hub_failing")
        return problem
