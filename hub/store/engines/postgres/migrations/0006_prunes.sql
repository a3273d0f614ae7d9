-- So that every machine can remove its own copies of what was pruned, also one that was away.
CREATE TABLE prunes (
    id string PRIMARY KEY,
    at float8 NOT NULL,
    older_than float8 NOT NULL
);
CREATE TABLE pruned_tasks (id string PRIMARY KEY);
INSERT INTO pruned_tasks SELECT DISTINCT task_id FROM pruned_sends;
CREATE INDEX pruned_conversations_by_context ON pruned_conversations (context_id);
