ALTER TABLE hub ADD COLUMN default_quota INTEGER NOT NULL DEFAULT 2147483648; -- -1 for no limit
ALTER TABLE users ADD COLUMN quota INTEGER; -- NULL for the default, and -1 for no limit
ALTER TABLE users ADD COLUMN stored INTEGER NOT NULL DEFAULT 0; -- bytes, kept by the triggers below
ALTER TABLE users ADD COLUMN disabled_at REAL;
ALTER TABLE users ADD COLUMN deleted_at REAL; -- the row stays, for other people's history
ALTER TABLE users ADD COLUMN sponsor_id TEXT; -- the first user in the chain of invites that led to it
ALTER TABLE tasks ADD COLUMN charged_to TEXT; -- whoever retried it last; NULL for its sender

-- An AID belongs to one account, also while it has no node.
CREATE TABLE aid_owners (
    aid TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users
) WITHOUT ROWID;
INSERT INTO aid_owners
SELECT aid, (SELECT owner_id FROM nodes o WHERE o.aid = n.aid
             ORDER BY deleted_at IS NULL DESC, seq DESC LIMIT 1)
FROM nodes n WHERE aid IS NOT NULL GROUP BY aid;

-- What each account has added to a task. A file counts in every task that has it.
CREATE TABLE task_charges (
    task_seq INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    user_id TEXT NOT NULL,
    size INTEGER NOT NULL
);
CREATE INDEX task_charges_by_task ON task_charges (task_seq);
INSERT INTO task_charges
SELECT t.seq, t.sender_user_id, 4096 * t.attempt + sum(part.size) + sum(
           (SELECT coalesce(sum(json_extract(value, '$.size')), 0) FROM json_each(part.files)))
FROM (
    SELECT task_seq, files, length(CAST(text AS BLOB))
               + length(CAST(coalesce(context, '') || coalesce(meta_json, '') AS BLOB)) AS size
    FROM task_texts
    UNION ALL SELECT task_seq, files, length(CAST(
        steps || coalesce(diff, '') || coalesce(receipt, '') || coalesce(result, '')
        || coalesce(partial_output, '') || coalesce(late_result, '') AS BLOB)) FROM task_outputs
    UNION ALL SELECT task_seq, files, length(CAST(text AS BLOB)) FROM remarks
    UNION ALL SELECT task_seq, NULL, length(CAST(subjects || detail AS BLOB)) FROM approvals
    UNION ALL SELECT seq, NULL, size FROM tasks JOIN (
        SELECT task_id, length(CAST(text AS BLOB)) AS size FROM messages) ON id = task_id
) part JOIN tasks t ON t.seq = part.task_seq GROUP BY t.seq;

-- The uploads that no task has taken yet.
CREATE TABLE uploads (
    cid TEXT NOT NULL REFERENCES files ON DELETE CASCADE,
    uploader_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    size INTEGER NOT NULL,
    sends INTEGER NOT NULL, -- how many have uploaded it, and have not given up
    PRIMARY KEY (cid, uploader_id)
) WITHOUT ROWID;
CREATE INDEX uploads_by_user ON uploads (user_id);
INSERT INTO uploads
SELECT cid, uploader_id, coalesce(
           (SELECT user_id FROM aid_owners WHERE aid = uploader_id),
           (SELECT owner_id FROM nodes WHERE id = uploader_id),
           (SELECT user_id FROM tokens WHERE id = uploader_id), uploader_id), size, 1
FROM files JOIN file_uploaders USING (cid) WHERE NOT attached;

CREATE INDEX events_by_node ON events (subject_seq) WHERE kind = 'node';

-- A reply, and the report of a task's completion, are among that task's charges. An audit row also
-- stands for the token, invite or rule that it is about. Anyone can cause a failed login.
UPDATE users SET stored = charged.size FROM (
    SELECT user_id, sum(size) AS size FROM (
        SELECT user_id, size FROM task_charges
        UNION ALL SELECT user_id, 512 + size FROM uploads
        UNION ALL SELECT sender_user_id, 1024 + length(CAST(text AS BLOB)) FROM messages
            WHERE task_id IS NULL
        UNION ALL SELECT owner_id,
                1024 + length(CAST(task || result || coalesce(artifacts, '') AS BLOB))
            FROM completions JOIN nodes ON nodes.id = node_id WHERE sender_user_id IS NULL
        UNION ALL SELECT user_id, length(CAST(text AS BLOB)) FROM schedules
        UNION ALL SELECT user_id, 512 FROM audit WHERE substr(action, 1, 6) <> 'login_'
        UNION ALL SELECT owner_id, 8192 + length(gatekeeping) FROM nodes
        UNION ALL SELECT owner_id, length(key_log || coalesce(card, ''))
            FROM node_papers JOIN nodes ON id = node_id
    ) GROUP BY user_id
) charged WHERE charged.user_id = users.id;

CREATE TRIGGER charge_task AFTER INSERT ON task_charges BEGIN
    UPDATE users SET stored = stored + new.size WHERE id = new.user_id;
END;
CREATE TRIGGER refund_task AFTER DELETE ON task_charges BEGIN
    UPDATE users SET stored = stored - old.size WHERE id = old.user_id;
END;
CREATE TRIGGER charge_upload AFTER INSERT ON uploads BEGIN
    UPDATE users SET stored = stored + 512 + new.size WHERE id = new.user_id;
END;
CREATE TRIGGER refund_upload AFTER DELETE ON uploads BEGIN
    UPDATE users SET stored = stored - 512 - old.size WHERE id = old.user_id;
END;
CREATE TRIGGER charge_message AFTER INSERT ON messages WHEN new.task_id IS NULL BEGIN
    UPDATE users SET stored = stored + 1024 + length(CAST(new.text AS BLOB))
    WHERE id = new.sender_user_id;
END;
CREATE TRIGGER refund_message AFTER DELETE ON messages WHEN old.task_id IS NULL BEGIN
    UPDATE users SET stored = stored - 1024 - length(CAST(old.text AS BLOB))
    WHERE id = old.sender_user_id;
END;
CREATE TRIGGER charge_completion AFTER INSERT ON completions WHEN new.sender_user_id IS NULL BEGIN
    UPDATE users SET stored = stored + 1024
        + length(CAST(new.task || new.result || coalesce(new.artifacts, '') AS BLOB))
    WHERE id = (SELECT owner_id FROM nodes WHERE id = new.node_id);
END;
CREATE TRIGGER refund_completion AFTER DELETE ON completions WHEN old.sender_user_id IS NULL BEGIN
    UPDATE users SET stored = stored - 1024
        - length(CAST(old.task || old.result || coalesce(old.artifacts, '') AS BLOB))
    WHERE id = (SELECT owner_id FROM nodes WHERE id = old.node_id);
END;
CREATE TRIGGER charge_schedule AFTER INSERT ON schedules BEGIN
    UPDATE users SET stored = stored + length(CAST(new.text AS BLOB)) WHERE id = new.user_id;
END;
CREATE TRIGGER refund_schedule AFTER DELETE ON schedules BEGIN
    UPDATE users SET stored = stored - length(CAST(old.text AS BLOB)) WHERE id = old.user_id;
END;
CREATE TRIGGER charge_audit AFTER INSERT ON audit WHEN substr(new.action, 1, 6) <> 'login_' BEGIN
    UPDATE users SET stored = stored + 512 WHERE id = new.user_id;
END;
CREATE TRIGGER charge_node AFTER INSERT ON nodes BEGIN
    UPDATE users SET stored = stored + 8192 + length(new.gatekeeping) WHERE id = new.owner_id;
END;
CREATE TRIGGER charge_policy AFTER UPDATE OF gatekeeping ON nodes BEGIN
    UPDATE users SET stored = stored + length(new.gatekeeping) - length(old.gatekeeping)
    WHERE id = new.owner_id;
END;
CREATE TRIGGER charge_papers AFTER INSERT ON node_papers BEGIN
    UPDATE users SET stored = stored + length(new.key_log || coalesce(new.card, ''))
    WHERE id = (SELECT owner_id FROM nodes WHERE id = new.node_id);
END;
CREATE TRIGGER charge_new_papers AFTER UPDATE ON node_papers BEGIN
    UPDATE users SET stored = stored + length(new.key_log || coalesce(new.card, ''))
        - length(old.key_log || coalesce(old.card, ''))
    WHERE id = (SELECT owner_id FROM nodes WHERE id = new.node_id);
END;
