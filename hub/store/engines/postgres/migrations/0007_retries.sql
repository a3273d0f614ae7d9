-- Finds whether a task that stays ended has been retried or reassigned as a new one.
CREATE INDEX tasks_by_origin ON tasks (retry_of) WHERE retry_of IS NOT NULL;
