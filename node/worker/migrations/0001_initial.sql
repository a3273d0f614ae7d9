-- An attempt is entered before its agent starts, and stays until the hub has its outcome.
CREATE TABLE attempts (
    task_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    outcome TEXT,
    PRIMARY KEY (task_id, number)
);

CREATE TABLE conversations (
    context_id TEXT PRIMARY KEY,
    agent_id TEXT
);

CREATE TABLE exchanges (
    seq INTEGER PRIMARY KEY,
    context_id TEXT NOT NULL,
    prompt TEXT NOT NULL,
    answer TEXT NOT NULL
);
CREATE INDEX exchanges_by_conversation ON exchanges (context_id);

CREATE TABLE evidence (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    event_type TEXT NOT NULL,
    entry TEXT NOT NULL
);
CREATE INDEX evidence_by_task ON evidence (json_extract(entry, '$.payload.task_id'));

-- Signed payments. One that the hub has refused for good is struck off, and counts towards no limit.
CREATE TABLE authorizations (
    task_id TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    tier TEXT NOT NULL,
    day TEXT NOT NULL,
    amount INTEGER NOT NULL,
    taken INTEGER NOT NULL DEFAULT 0,
    jws TEXT NOT NULL,
    PRIMARY KEY (task_id, attempt)
);
CREATE INDEX authorizations_by_day ON authorizations (day, tier, amount);
CREATE INDEX authorizations_unanswered ON authorizations (task_id) WHERE NOT taken;
