-- What the service delivered. A handled one keeps its id alone, against redelivery.
CREATE TABLE inbox (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    body TEXT,
    at REAL NOT NULL
);
CREATE INDEX inbox_by_age ON inbox (at);

CREATE TABLE people (
    id TEXT PRIMARY KEY,
    name TEXT,
    standing TEXT NOT NULL,
    chat TEXT,
    first_words TEXT,
    since REAL NOT NULL
);

-- At most one row.
CREATE TABLE pairing (code TEXT NOT NULL, expires_at REAL NOT NULL);

CREATE TABLE chats (
    id TEXT PRIMARY KEY,
    address TEXT NOT NULL,
    title TEXT NOT NULL,
    private INTEGER NOT NULL,
    node TEXT,
    node_id TEXT,
    context_id TEXT NOT NULL,
    taken_over INTEGER NOT NULL DEFAULT 0,
    unread INTEGER NOT NULL DEFAULT 0,
    problem TEXT,
    active_at REAL NOT NULL
);

CREATE TABLE lines (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat TEXT NOT NULL REFERENCES chats,
    role TEXT NOT NULL,
    author TEXT NOT NULL,
    text TEXT NOT NULL,
    markdown INTEGER NOT NULL,
    files TEXT NOT NULL,
    task_id TEXT,
    node_id TEXT, -- Set if a reply to it continues that task.
    delivery TEXT NOT NULL,
    problem TEXT,
    at REAL NOT NULL
);
CREATE INDEX lines_by_chat ON lines (chat, id);
CREATE INDEX lines_by_task ON lines (task_id);

-- The service's messages that a line became.
CREATE TABLE posted (
    chat TEXT NOT NULL,
    message TEXT NOT NULL,
    line INTEGER NOT NULL REFERENCES lines,
    UNIQUE (chat, message)
);
CREATE INDEX posted_by_line ON posted (line);

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat TEXT NOT NULL REFERENCES chats,
    line INTEGER NOT NULL REFERENCES lines,
    parcel TEXT NOT NULL,
    pieces_sent INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX outbox_by_chat ON outbox (chat, id);

-- Tasks whose outcome a chat is owed. One without a task has yet to reach the hub.
CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat TEXT NOT NULL REFERENCES chats,
    person TEXT,
    line INTEGER REFERENCES lines,
    request TEXT,
    task_id TEXT,
    asking INTEGER, -- The attempt whose question is open.
    UNIQUE (chat, task_id)
);

-- The message in which a turn's answer grows.
CREATE TABLE drafts (turn INTEGER PRIMARY KEY, message TEXT NOT NULL, at REAL NOT NULL);

-- What the owner has been told waits for them.
CREATE TABLE prompts (
    key TEXT PRIMARY KEY,
    handle TEXT NOT NULL UNIQUE,
    task_id TEXT NOT NULL,
    line INTEGER NOT NULL REFERENCES lines,
    summary TEXT NOT NULL
);

CREATE TABLE notices (kind TEXT PRIMARY KEY, since REAL NOT NULL);
INSERT INTO notices VALUES ('limits', 0);
CREATE TABLE told (kind TEXT NOT NULL, key TEXT NOT NULL, at REAL NOT NULL, PRIMARY KEY (kind, key));
