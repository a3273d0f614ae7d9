ALTER TABLE task_texts ADD COLUMN guest TEXT; -- JSON: for whom its sender passed it on

-- Search. Triggers note what has changed, and the hub cuts that into terms later, in batches.
CREATE TABLE search_backlog (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    seq INTEGER NOT NULL,
    size INTEGER NOT NULL, -- roughly, to keep a batch small
    early INTEGER NOT NULL DEFAULT 0 -- whether the task's ending will bring another note
);
INSERT INTO search_backlog (kind, seq, size)
SELECT kind, seq, size FROM (
    SELECT 'task' AS kind, t.seq, t.created_at, length(x.text) + coalesce(length(o.result), 0) AS size
    FROM tasks t JOIN task_texts x ON x.task_seq = t.seq
    LEFT JOIN task_outputs o ON o.task_seq = t.seq AND o.attempt = t.attempt
    UNION ALL SELECT 'message', seq, created_at, length(text) FROM messages
) stored ORDER BY created_at;

CREATE TRIGGER note_task AFTER INSERT ON task_texts BEGIN
    INSERT INTO search_backlog (kind, seq, size, early)
    SELECT 'task', seq, length(new.text), ended_at IS NULL FROM tasks WHERE seq = new.task_seq;
END;
CREATE TRIGGER note_remark AFTER INSERT ON remarks BEGIN
    INSERT INTO search_backlog (kind, seq, size) VALUES ('task', new.task_seq, length(new.text));
END;
CREATE TRIGGER note_message AFTER INSERT ON messages BEGIN
    INSERT INTO search_backlog (kind, seq, size) VALUES ('message', new.seq, length(new.text));
END;
CREATE TRIGGER note_ended_task AFTER UPDATE OF state ON tasks WHEN new.ended_at IS NOT NULL BEGIN
    INSERT INTO search_backlog (kind, seq, size)
    SELECT 'task', new.seq, length(x.text) + coalesce(length(o.result), 0) FROM task_texts x
    LEFT JOIN task_outputs o ON o.task_seq = x.task_seq AND o.attempt = new.attempt
    WHERE x.task_seq = new.seq;
END;

CREATE TABLE task_terms (
    seq INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    terms TEXT NOT NULL -- with spaces between them
);
CREATE TABLE message_terms (
    seq INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    terms TEXT NOT NULL
);

-- SQLite's way to index those two.
CREATE VIRTUAL TABLE task_index USING fts5 (
    terms, content = task_terms, content_rowid = seq, tokenize = ascii, detail = none, columnsize = 0
);
CREATE TRIGGER index_task AFTER INSERT ON task_terms BEGIN
    INSERT INTO task_index (rowid, terms) VALUES (new.seq, new.terms);
END;
CREATE TRIGGER unindex_task AFTER DELETE ON task_terms BEGIN
    INSERT INTO task_index (task_index, rowid, terms) VALUES ('delete', old.seq, old.terms);
END;
CREATE VIRTUAL TABLE message_index USING fts5 (
    terms, content = message_terms, content_rowid = seq, tokenize = ascii, detail = none, columnsize = 0
);
CREATE TRIGGER index_message AFTER INSERT ON message_terms BEGIN
    INSERT INTO message_index (rowid, terms) VALUES (new.seq, new.terms);
END;
CREATE TRIGGER unindex_message AFTER DELETE ON message_terms BEGIN
    INSERT INTO message_index (message_index, rowid, terms) VALUES ('delete', old.seq, old.terms);
END;

-- Kept by triggers, so that a chart never depends on how many tasks are stored.
CREATE TABLE activity_minutes (
    network_id TEXT NOT NULL,
    minute INTEGER NOT NULL,
    completed INTEGER NOT NULL DEFAULT 0,
    failed INTEGER NOT NULL DEFAULT 0,
    tokens INTEGER NOT NULL DEFAULT 0,
    cost REAL,
    PRIMARY KEY (network_id, minute)
) WITHOUT ROWID;
INSERT INTO activity_minutes
SELECT network_id, CAST(coalesce(ended_at, updated_at) / 60 AS INTEGER), sum(state = 'completed'),
       sum(state IN ('failed', 'expired')), sum(input_tokens + output_tokens), sum(cost)
FROM tasks GROUP BY 1, 2;

CREATE TRIGGER count_ending AFTER UPDATE OF state ON tasks
WHEN new.state IN ('completed', 'failed', 'expired') AND new.state <> old.state BEGIN
    INSERT INTO activity_minutes (network_id, minute, completed, failed)
    VALUES (new.network_id, CAST(new.updated_at / 60 AS INTEGER),
            new.state = 'completed', new.state <> 'completed')
    ON CONFLICT (network_id, minute) DO UPDATE
    SET completed = completed + excluded.completed, failed = failed + excluded.failed;
END;
CREATE TRIGGER count_spending AFTER UPDATE OF input_tokens, output_tokens, cost ON tasks BEGIN
    INSERT INTO activity_minutes (network_id, minute, tokens, cost)
    VALUES (new.network_id, CAST(new.updated_at / 60 AS INTEGER),
            new.input_tokens + new.output_tokens - old.input_tokens - old.output_tokens,
            new.cost - coalesce(old.cost, 0))
    ON CONFLICT (network_id, minute) DO UPDATE
    SET tokens = tokens + excluded.tokens, cost = coalesce(cost + excluded.cost, cost, excluded.cost);
END;
ALTER TABLE tokens ADD COLUMN send_to TEXT; -- the only node that it may send to
ALTER TABLE tasks ADD COLUMN no_ask INTEGER NOT NULL DEFAULT 0;
CREATE TABLE schedules (
    id TEXT PRIMARY KEY,
    network_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    node_id TEXT NOT NULL,
    title TEXT NOT NULL,
    every INTEGER, -- seconds, unless it has a cron line
    cron TEXT,
    zone TEXT NOT NULL,
    priority TEXT NOT NULL,
    no_ask INTEGER NOT NULL,
    created_at REAL NOT NULL,
    next_at REAL,
    last_at REAL, -- when its last turn was due
    last_outcome TEXT,
    last_detail TEXT,
    last_task_id TEXT,
    text TEXT NOT NULL
);
CREATE INDEX schedules_by_network ON schedules (network_id, user_id);
CREATE INDEX schedules_due ON schedules (next_at);

ALTER TABLE nodes ADD COLUMN pause TEXT; -- JSON: its owner's
ALTER TABLE nodes ADD COLUMN hold TEXT; -- JSON: the pause that it has put on itself
ALTER TABLE nodes ADD COLUMN draining INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN continued_from INTEGER; -- the first attempt whose work this one carries on
ALTER TABLE tasks ADD COLUMN interrupts INTEGER NOT NULL DEFAULT 0; -- it goes before older turns

-- The hubs that share the database. A file is never shared, so here it stays empty.
CREATE TABLE hubs (id INTEGER PRIMARY KEY);
ALTER TABLE nodes ADD COLUMN hub_id INTEGER; -- the one that it is connected to

-- All that is kept of a pruned task: that its message id is spent, and whose its conversation is.
CREATE TABLE pruned_sends (
    node_id TEXT NOT NULL,
    sender_id TEXT NOT NULL,
    message_id TEXT NOT NULL,
    task_id TEXT NOT NULL,
    PRIMARY KEY (node_id, sender_id, message_id)
) WITHOUT ROWID;
CREATE TABLE pruned_conversations (
    node_id TEXT NOT NULL,
    context_id TEXT NOT NULL,
    sender_user_id TEXT NOT NULL,
    sender_id TEXT NOT NULL,
    PRIMARY KEY (node_id, context_id)
) WITHOUT ROWID;
CREATE INDEX events_by_outbound_task ON events (subject_seq) WHERE kind = 'outbound';
CREATE INDEX events_by_message ON events (subject_seq) WHERE kind = 'message';
CREATE INDEX approvals_by_task ON approvals (task_seq);
