CREATE TABLE open_prompts (
    message_id TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    network_id TEXT,
    aid TEXT NOT NULL,
    continues TEXT,
    -- Unknown until the hub has answered the send.
    task_id TEXT,
    -- Its task has asked a question, which the caller may answer on a later connection.
    asks INTEGER NOT NULL DEFAULT 0
);
