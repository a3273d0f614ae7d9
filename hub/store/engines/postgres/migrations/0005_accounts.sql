ALTER TABLE hub ADD COLUMN default_quota bigint NOT NULL DEFAULT 2147483648;
ALTER TABLE users
    ADD COLUMN quota bigint,
    ADD COLUMN stored bigint NOT NULL DEFAULT 0,
    ADD COLUMN disabled_at float8,
    ADD COLUMN deleted_at float8,
    ADD COLUMN sponsor_id string;
ALTER TABLE tasks ADD COLUMN charged_to string;

CREATE TABLE aid_owners (
    aid string PRIMARY KEY,
    user_id string NOT NULL REFERENCES users
);
INSERT INTO aid_owners
SELECT DISTINCT ON (aid) aid, owner_id FROM nodes WHERE aid IS NOT NULL
ORDER BY aid, deleted_at IS NULL DESC, seq DESC;

CREATE TABLE task_charges (
    task_seq bigint NOT NULL REFERENCES tasks ON DELETE CASCADE,
    user_id string NOT NULL,
    size bigint NOT NULL
);
CREATE INDEX task_charges_by_task ON task_charges (task_seq);
-- The sizes are matched as text, since PostgreSQL's JSON refuses some names that a file may have.
INSERT INTO task_charges
SELECT t.seq, t.sender_user_id, 4096 * t.attempt + sum(part.size) + sum(
           (SELECT coalesce(sum(found[1]::bigint), 0)
            FROM regexp_matches(part.files, ', "size": ([0-9]+), "cid"', 'g') found))
FROM (
    SELECT task_seq, files, octet_length(concat(text, context, meta_json)) AS size FROM task_texts
    UNION ALL SELECT task_seq, files,
        octet_length(concat(steps, diff, receipt, result, partial_output, late_result))
        FROM task_outputs
    UNION ALL SELECT task_seq, files, octet_length(text) FROM remarks
    UNION ALL SELECT task_seq, NULL, octet_length(subjects || detail) FROM approvals
    UNION ALL SELECT t.seq, NULL, octet_length(m.text) FROM messages m JOIN tasks t ON t.id = m.task_id
) part JOIN tasks t ON t.seq = part.task_seq GROUP BY t.seq;

CREATE TABLE uploads (
    cid string NOT NULL REFERENCES files ON DELETE CASCADE,
    uploader_id string NOT NULL,
    user_id string NOT NULL,
    size bigint NOT NULL,
    sends bigint NOT NULL,
    PRIMARY KEY (cid, uploader_id)
);
CREATE INDEX uploads_by_user ON uploads (user_id);
INSERT INTO uploads
SELECT cid, uploader_id, coalesce(
           (SELECT user_id FROM aid_owners WHERE aid = uploader_id),
           (SELECT owner_id FROM nodes WHERE id = uploader_id),
           (SELECT user_id FROM tokens WHERE id = uploader_id), uploader_id), size, 1
FROM files JOIN file_uploaders USING (cid) WHERE NOT attached;

CREATE INDEX events_by_node ON events (subject_seq) WHERE kind = 'node';

-- Whom a row of each table is charged to, and how much.
CREATE TYPE charge AS (user_id text, size bigint);
CREATE FUNCTION charge_of(r task_charges) RETURNS charge LANGUAGE sql STABLE
RETURN (r.user_id, r.size)::charge;
CREATE FUNCTION charge_of(r uploads) RETURNS charge LANGUAGE sql STABLE
RETURN (r.user_id, 512 + r.size)::charge;
CREATE FUNCTION charge_of(r messages) RETURNS charge LANGUAGE sql STABLE
RETURN (r.sender_user_id, 1024 + octet_length(r.text))::charge;
CREATE FUNCTION charge_of(r completions) RETURNS charge LANGUAGE sql STABLE
RETURN ((SELECT owner_id FROM nodes WHERE id = r.node_id),
        1024 + octet_length(r.task || r.result || coalesce(r.artifacts, '')))::charge;
CREATE FUNCTION charge_of(r schedules) RETURNS charge LANGUAGE sql STABLE
RETURN (r.user_id, octet_length(r.text))::charge;
CREATE FUNCTION charge_of(r audit) RETURNS charge LANGUAGE sql STABLE
RETURN (r.user_id, 512)::charge;
CREATE FUNCTION charge_of(r nodes) RETURNS charge LANGUAGE sql STABLE
RETURN (r.owner_id, 8192 + length(r.gatekeeping))::charge;
CREATE FUNCTION charge_of(r node_papers) RETURNS charge LANGUAGE sql STABLE
RETURN ((SELECT owner_id FROM nodes WHERE id = r.node_id),
        length(r.key_log || coalesce(r.card, '')))::charge;

UPDATE users SET stored = charged.size FROM (
    SELECT (c).user_id, sum((c).size) AS size FROM (
        SELECT charge_of(r) AS c FROM task_charges r
        UNION ALL SELECT charge_of(r) FROM uploads r
        UNION ALL SELECT charge_of(r) FROM messages r WHERE task_id IS NULL
        UNION ALL SELECT charge_of(r) FROM completions r WHERE sender_user_id IS NULL
        UNION ALL SELECT charge_of(r) FROM schedules r
        UNION ALL SELECT charge_of(r) FROM audit r WHERE substr(action, 1, 6) <> 'login_'
        UNION ALL SELECT charge_of(r) FROM nodes r
        UNION ALL SELECT charge_of(r) FROM node_papers r
    ) charges GROUP BY 1
) charged WHERE charged.user_id = users.id;

-- At the commit, as with `count_task`, so that one account's writes do not queue up on its row.
CREATE FUNCTION count_charge() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE c charge;
BEGIN
    IF tg_op <> 'INSERT' THEN
        c := charge_of(old);
        UPDATE users SET stored = stored - c.size WHERE id = c.user_id;
    END IF;
    IF tg_op <> 'DELETE' THEN
        c := charge_of(new);
        UPDATE users SET stored = stored + c.size WHERE id = c.user_id;
    END IF;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER charge AFTER INSERT OR DELETE ON task_charges
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION count_charge();
CREATE CONSTRAINT TRIGGER charge AFTER INSERT OR DELETE ON uploads
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION count_charge();
CREATE CONSTRAINT TRIGGER charge AFTER INSERT ON messages
    INITIALLY DEFERRED FOR EACH ROW WHEN (new.task_id IS NULL) EXECUTE FUNCTION count_charge();
CREATE CONSTRAINT TRIGGER refund AFTER DELETE ON messages
    INITIALLY DEFERRED FOR EACH ROW WHEN (old.task_id IS NULL) EXECUTE FUNCTION count_charge();
CREATE CONSTRAINT TRIGGER charge AFTER INSERT ON completions INITIALLY DEFERRED
    FOR EACH ROW WHEN (new.sender_user_id IS NULL) EXECUTE FUNCTION count_charge();
CREATE CONSTRAINT TRIGGER refund AFTER DELETE ON completions INITIALLY DEFERRED
    FOR EACH ROW WHEN (old.sender_user_id IS NULL) EXECUTE FUNCTION count_charge();
CREATE CONSTRAINT TRIGGER charge AFTER INSERT OR DELETE ON schedules
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION count_charge();
CREATE CONSTRAINT TRIGGER charge AFTER INSERT ON audit INITIALLY DEFERRED
    FOR EACH ROW WHEN (substr(new.action, 1, 6) <> 'login_') EXECUTE FUNCTION count_charge();
CREATE CONSTRAINT TRIGGER charge AFTER INSERT OR UPDATE OF gatekeeping ON nodes
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION count_charge();
CREATE CONSTRAINT TRIGGER charge AFTER INSERT OR UPDATE ON node_papers
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION count_charge();
