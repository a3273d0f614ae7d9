-- Times are seconds since 1970, UTC. `seq` orders rows and keeps indexes small; `id` is public.

CREATE TABLE hub (id TEXT NOT NULL);
INSERT INTO hub VALUES (lower(hex(randomblob(6))));

CREATE TABLE users (
    id TEXT PRIMARY KEY,
    username TEXT NOT NULL,
    username_key TEXT NOT NULL UNIQUE,
    password_hash TEXT NOT NULL,
    display_name TEXT,
    email TEXT,
    hub_admin INTEGER NOT NULL,
    created_at REAL NOT NULL
);

CREATE TABLE networks (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    description TEXT,
    owner_id TEXT NOT NULL REFERENCES users,
    open_content INTEGER NOT NULL DEFAULT 0,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    deleted_at REAL
);

CREATE TABLE members (
    network_id TEXT NOT NULL REFERENCES networks,
    user_id TEXT NOT NULL REFERENCES users,
    role TEXT NOT NULL,
    joined_at REAL NOT NULL,
    PRIMARY KEY (network_id, user_id)
);
CREATE INDEX members_by_user ON members (user_id);

-- A deleted node keeps its row, so that its tasks keep their history.
CREATE TABLE nodes (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    network_id TEXT NOT NULL REFERENCES networks,
    owner_id TEXT NOT NULL REFERENCES users,
    alias TEXT NOT NULL,
    alias_key TEXT NOT NULL,
    aid TEXT,
    online INTEGER NOT NULL DEFAULT 0,
    status TEXT NOT NULL DEFAULT 'idle',
    detail TEXT,
    runtime TEXT,
    model TEXT,
    host TEXT,
    workdir TEXT,
    concurrency INTEGER NOT NULL DEFAULT 1,
    report TEXT, -- JSON: what an outside worker last said of itself
    process TEXT, -- JSON: the latest sample of its processes
    published INTEGER NOT NULL DEFAULT 0,
    gatekeeping TEXT NOT NULL DEFAULT '{}', -- JSON: a copy of its policy
    last_seen_at REAL,
    created_at REAL NOT NULL,
    deleted_at REAL
);
CREATE UNIQUE INDEX nodes_by_alias ON nodes (network_id, alias_key) WHERE deleted_at IS NULL;
CREATE UNIQUE INDEX nodes_by_aid ON nodes (aid) WHERE deleted_at IS NULL;
CREATE INDEX nodes_by_former_aid ON nodes (aid);

-- A committed row also redirects the old alias.
CREATE TABLE renames (
    id TEXT PRIMARY KEY,
    network_id TEXT NOT NULL,
    node_id TEXT NOT NULL REFERENCES nodes (id),
    old_alias TEXT NOT NULL,
    old_key TEXT NOT NULL,
    new_alias TEXT NOT NULL,
    state TEXT NOT NULL,
    created_at REAL NOT NULL
);
CREATE INDEX renames_by_old_alias ON renames (network_id, old_key);

CREATE TABLE invites (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    network_id TEXT NOT NULL REFERENCES networks,
    created_by_id TEXT NOT NULL REFERENCES users,
    role TEXT, -- NULL for a machine of its maker's own
    max_uses INTEGER NOT NULL,
    uses INTEGER NOT NULL DEFAULT 0,
    expires_at REAL,
    created_at REAL NOT NULL
);

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    user_id TEXT,
    username TEXT,
    action TEXT NOT NULL,
    target_type TEXT,
    target_id TEXT,
    detail TEXT,
    ip TEXT,
    network_id TEXT,
    created_at REAL NOT NULL
);
CREATE INDEX audit_by_user ON audit (user_id);
CREATE INDEX audit_by_network ON audit (network_id);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    user_id TEXT NOT NULL REFERENCES users,
    network_id TEXT REFERENCES networks,
    node_id TEXT REFERENCES nodes (id),
    created_at REAL NOT NULL,
    last_used_at REAL
);
CREATE INDEX tokens_by_user ON tokens (user_id);
CREATE INDEX tokens_by_node ON tokens (node_id);

-- Text and results live in tables of their own, so that a move rewrites a small row.
CREATE TABLE tasks (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    network_id TEXT NOT NULL,
    context_id TEXT NOT NULL,
    parent_id TEXT,
    hands TEXT NOT NULL DEFAULT '[]', -- JSON: everyone who had a hand in it
    node_id TEXT NOT NULL REFERENCES nodes (id),
    first_node_id TEXT NOT NULL,
    previous_node_id TEXT,
    sender TEXT NOT NULL,
    sender_id TEXT NOT NULL,
    sender_user_id TEXT NOT NULL,
    sender_node_id TEXT,
    message_id TEXT,
    fingerprint TEXT NOT NULL,
    title TEXT NOT NULL,
    priority TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT,
    detail TEXT,
    attempt INTEGER NOT NULL DEFAULT 1,
    version INTEGER NOT NULL DEFAULT 1,
    claim TEXT,
    admitted INTEGER NOT NULL, -- whether its node has been let see this attempt
    broadcast INTEGER NOT NULL,
    wants_reply INTEGER NOT NULL,
    ttl REAL,
    root_id TEXT,
    depth INTEGER NOT NULL DEFAULT 0,
    asked_in TEXT, -- the conversation whose agent sent it
    approvals_waiting INTEGER NOT NULL DEFAULT 0,
    input_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    cost REAL,
    sender_network_id TEXT, -- set when that is not the node's network
    trust TEXT,
    stays_ended INTEGER NOT NULL DEFAULT 0,
    retry_of TEXT,
    skill TEXT,
    price INTEGER,
    pay_state TEXT,
    quote_expires_at REAL,
    payer TEXT,
    authorization_id TEXT,
    cancel_requested INTEGER NOT NULL DEFAULT 0,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    started_at REAL,
    ended_at REAL,
    expires_at REAL
);
CREATE INDEX tasks_by_network ON tasks (network_id);
CREATE INDEX tasks_by_state ON tasks (network_id, state);
CREATE INDEX tasks_by_sender ON tasks (network_id, sender, state);
CREATE INDEX tasks_by_node ON tasks (node_id, state);
CREATE INDEX tasks_by_node_and_sender ON tasks (node_id, sender, state);
CREATE INDEX tasks_by_sender_node ON tasks (sender_node_id, state) WHERE sender_node_id IS NOT NULL;
CREATE INDEX tasks_by_both_nodes ON tasks (sender_node_id, node_id, state)
    WHERE sender_node_id IS NOT NULL;
CREATE INDEX tasks_by_sender_names ON tasks (sender_node_id, sender)
    WHERE sender_node_id IS NOT NULL;
CREATE INDEX tasks_by_context ON tasks (context_id, state);
CREATE INDEX tasks_in_queue ON tasks (node_id, priority <> 'high', priority = 'low')
    WHERE state = 'queued';
CREATE INDEX tasks_by_deadline ON tasks (expires_at)
    WHERE state = 'queued' AND expires_at IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_message_id ON tasks (first_node_id, sender_id, message_id)
    WHERE message_id IS NOT NULL;
CREATE INDEX tasks_by_fingerprint ON tasks (first_node_id, fingerprint) WHERE message_id IS NULL;
CREATE INDEX tasks_by_root ON tasks (root_id, state) WHERE root_id IS NOT NULL;
CREATE INDEX tasks_by_asking ON tasks (asked_in, state) WHERE asked_in IS NOT NULL;
-- A run's token is valid exactly while its hash is a running task's claim.
CREATE INDEX tasks_by_claim ON tasks (claim) WHERE state = 'running';
CREATE INDEX tasks_outbound ON tasks (sender_network_id) WHERE sender_network_id IS NOT NULL;
CREATE INDEX tasks_quoted ON tasks (quote_expires_at) WHERE pay_state = 'required';
CREATE INDEX tasks_held ON tasks (node_id, sender_user_id) WHERE state = 'held';

CREATE TABLE task_texts (
    task_seq INTEGER PRIMARY KEY REFERENCES tasks,
    context TEXT,
    meta_json TEXT,
    signature TEXT,
    files TEXT,
    text TEXT NOT NULL
);

CREATE TABLE task_outputs (
    task_seq INTEGER NOT NULL REFERENCES tasks,
    attempt INTEGER NOT NULL,
    steps TEXT NOT NULL,
    diff TEXT,
    receipt TEXT,
    files TEXT,
    result TEXT,
    partial_output TEXT,
    late_result TEXT,
    PRIMARY KEY (task_seq, attempt)
);

-- Kept by triggers, so that counting never depends on how many tasks are stored.
CREATE TABLE task_counts (
    of_id TEXT NOT NULL, -- a node's or a network's
    state TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (of_id, state)
) WITHOUT ROWID;

CREATE TRIGGER count_new_task AFTER INSERT ON tasks BEGIN
    INSERT INTO task_counts VALUES (new.node_id, new.state, 1), (new.network_id, new.state, 1)
    ON CONFLICT (of_id, state) DO UPDATE SET count = count + 1;
END;

CREATE TRIGGER count_moved_task AFTER UPDATE OF node_id, state ON tasks BEGIN
    UPDATE task_counts SET count = count - 1 WHERE of_id = old.node_id AND state = old.state;
    UPDATE task_counts SET count = count - 1 WHERE of_id = old.network_id AND state = old.state;
    INSERT INTO task_counts VALUES (new.node_id, new.state, 1), (new.network_id, new.state, 1)
    ON CONFLICT (of_id, state) DO UPDATE SET count = count + 1;
END;

CREATE TABLE messages (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    network_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    sender TEXT NOT NULL,
    sender_id TEXT NOT NULL,
    sender_user_id TEXT NOT NULL,
    sender_node_id TEXT,
    to_user_id TEXT NOT NULL,
    to_node_id TEXT,
    task_id TEXT,
    task_state TEXT,
    child_task_id TEXT,
    message_id TEXT,
    title TEXT NOT NULL,
    created_at REAL NOT NULL,
    delivered_at REAL,
    text TEXT NOT NULL
);
CREATE INDEX messages_by_network ON messages (network_id);
CREATE INDEX messages_undelivered ON messages (to_node_id) WHERE delivered_at IS NULL;
CREATE UNIQUE INDEX messages_by_message_id ON messages (to_node_id, sender_id, message_id)
    WHERE message_id IS NOT NULL;

-- Both the stream that viewers resume from and, for tasks, the timeline.
CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    network_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject_seq INTEGER NOT NULL,
    at REAL NOT NULL,
    attempt INTEGER,
    previous TEXT,
    state TEXT,
    actor TEXT,
    detail TEXT
);
CREATE INDEX events_by_network ON events (network_id);
CREATE INDEX events_by_task ON events (subject_seq) WHERE kind = 'task';

CREATE TABLE completions (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    network_id TEXT NOT NULL,
    node_id TEXT NOT NULL REFERENCES nodes (id),
    sender_user_id TEXT,
    completed_at REAL NOT NULL,
    artifacts TEXT,
    score REAL,
    duration_minutes REAL,
    task TEXT NOT NULL,
    result TEXT NOT NULL
);
CREATE INDEX completions_by_network ON completions (network_id);
CREATE INDEX completions_by_node ON completions (node_id);

-- Two people's machines may well share a name, so a host belongs to whoever reports it.
CREATE TABLE hosts (
    seq INTEGER PRIMARY KEY,
    network_id TEXT NOT NULL,
    owner_id TEXT NOT NULL REFERENCES users,
    hostname TEXT NOT NULL,
    sample TEXT NOT NULL,
    last_seen REAL NOT NULL,
    UNIQUE (network_id, owner_id, hostname)
);

-- A row a minute however many nodes report, so that a day of one host is at most 1,440 rows.
CREATE TABLE host_minutes (
    host_seq INTEGER NOT NULL REFERENCES hosts ON DELETE CASCADE,
    minute INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    cpu_samples INTEGER NOT NULL,
    cpu_sum REAL NOT NULL,
    load_samples INTEGER NOT NULL,
    load_sum REAL NOT NULL,
    mem_avail_gb REAL,
    mem_used_gb REAL,
    disk_avail_gb REAL,
    disk_used_gb REAL,
    PRIMARY KEY (host_seq, minute)
) WITHOUT ROWID;

CREATE TABLE approvals (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    task_seq INTEGER NOT NULL REFERENCES tasks,
    allowed INTEGER, -- NULL while it waits
    reason TEXT,
    created_at REAL NOT NULL,
    tool TEXT NOT NULL,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    subjects TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX approvals_waiting ON approvals (task_seq) WHERE allowed IS NULL;

CREATE TABLE rules (
    id TEXT PRIMARY KEY,
    node_id TEXT NOT NULL REFERENCES nodes (id),
    kind TEXT NOT NULL,
    pattern TEXT NOT NULL,
    wildcard INTEGER NOT NULL,
    context_id TEXT,
    created_at REAL NOT NULL
);
CREATE INDEX rules_by_node ON rules (node_id, context_id);

-- What each attempt has reported so far, so that a repeated report adds nothing.
CREATE TABLE spending (
    task_seq INTEGER NOT NULL REFERENCES tasks,
    attempt INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost REAL,
    PRIMARY KEY (task_seq, attempt)
) WITHOUT ROWID;

-- By the quarter of an hour, which adds up to whole days in every time zone.
CREATE TABLE usage_quarters (
    node_id TEXT NOT NULL,
    quarter INTEGER NOT NULL,
    tasks INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost REAL,
    PRIMARY KEY (node_id, quarter)
) WITHOUT ROWID;

-- Apart from the node's row, which every heartbeat rewrites.
CREATE TABLE node_papers (
    node_id TEXT PRIMARY KEY REFERENCES nodes (id),
    key_log TEXT NOT NULL,
    card TEXT
);

-- What was said in a task after its text and before its end.
CREATE TABLE remarks (
    seq INTEGER PRIMARY KEY,
    task_seq INTEGER NOT NULL REFERENCES tasks,
    role TEXT NOT NULL,
    message_id TEXT NOT NULL,
    at REAL NOT NULL,
    files TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX remarks_by_task ON remarks (task_seq);

CREATE TABLE files (
    cid TEXT PRIMARY KEY,
    attached INTEGER NOT NULL DEFAULT 0,
    uploaded_at REAL NOT NULL,
    size INTEGER NOT NULL
);
CREATE TABLE file_contents (
    cid TEXT PRIMARY KEY REFERENCES files ON DELETE CASCADE,
    data BLOB NOT NULL
);
-- Knowing a file's hash gives no right to attach it, and so to read it.
CREATE TABLE file_uploaders (
    cid TEXT NOT NULL REFERENCES files ON DELETE CASCADE,
    uploader_id TEXT NOT NULL,
    PRIMARY KEY (cid, uploader_id)
) WITHOUT ROWID;

-- A day's worth, for quotas.
CREATE TABLE skill_calls (
    node_id TEXT NOT NULL,
    skill TEXT NOT NULL,
    user_id TEXT NOT NULL,
    at REAL NOT NULL
);
CREATE INDEX skill_calls_by_time ON skill_calls (node_id, skill, at);
CREATE INDEX skill_calls_by_caller ON skill_calls (node_id, skill, user_id, at);

-- The books. `party` is the node that pays, is granted, or redeems.
CREATE TABLE transfers (
    seq INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    party TEXT NOT NULL,
    reference TEXT NOT NULL,
    payee TEXT,
    UNIQUE (party, kind, reference)
);

CREATE TABLE entries (
    transfer_seq INTEGER NOT NULL REFERENCES transfers,
    owner TEXT NOT NULL,
    held INTEGER NOT NULL,
    amount INTEGER NOT NULL,
    PRIMARY KEY (transfer_seq, owner, held)
) WITHOUT ROWID;
CREATE INDEX entries_by_owner ON entries (owner, transfer_seq);

-- The sum of each account's entries. Only the hub's, which issues the credits, is below zero.
CREATE TABLE balances (
    owner TEXT NOT NULL,
    held INTEGER NOT NULL,
    balance INTEGER NOT NULL CHECK (typeof(balance) = 'integer' AND (balance >= 0 OR owner = 'hub')),
    PRIMARY KEY (owner, held)
) WITHOUT ROWID;

CREATE TRIGGER book_entry AFTER INSERT ON entries BEGIN
    INSERT INTO balances VALUES (new.owner, new.held, 0) ON CONFLICT DO NOTHING;
    UPDATE balances SET balance = balance + new.amount WHERE owner = new.owner AND held = new.held;
END;
CREATE TRIGGER transfers_never_change BEFORE UPDATE ON transfers BEGIN
    SELECT raise(ABORT, 'the ledger is append-only');
END;
CREATE TRIGGER transfers_never_go BEFORE DELETE ON transfers BEGIN
    SELECT raise(ABORT, 'the ledger is append-only');
END;
CREATE TRIGGER entries_never_change BEFORE UPDATE ON entries BEGIN
    SELECT raise(ABORT, 'the ledger is append-only');
END;
CREATE TRIGGER entries_never_go BEFORE DELETE ON entries BEGIN
    SELECT raise(ABORT, 'the ledger is append-only');
END;
