-- The seller's time-out in seconds, as it stood when the call was paid for.
ALTER TABLE tasks ADD COLUMN paid_timeout float8;
CREATE INDEX tasks_paid ON tasks (node_id, seq) WHERE pay_state = 'held';

-- The marks of the runs whose calls to other servers led to this task, with spaces between them.
ALTER TABLE tasks ADD COLUMN trail string;
-- The claim of the last of those runs that is on this hub.
ALTER TABLE tasks ADD COLUMN awaited_by string;
CREATE INDEX tasks_awaited ON tasks (state, awaited_by, seq) WHERE awaited_by IS NOT NULL;
