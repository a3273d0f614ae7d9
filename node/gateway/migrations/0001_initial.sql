CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    aid TEXT NOT NULL,
    context_id TEXT NOT NULL,
    folder TEXT,
    title TEXT NOT NULL,
    last_message TEXT NOT NULL,
    asking TEXT,
    turns INTEGER NOT NULL,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL
);
CREATE INDEX conversations_by_account ON conversations (account, updated_at);

CREATE TABLE turns (
    seq INTEGER PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    task_id TEXT NOT NULL,
    UNIQUE (conversation_id, task_id)
);
