-- Tasks that an `a2a` node has opened at its agent, until they have ended there.
CREATE TABLE remote_tasks (
    task_id TEXT NOT NULL,
    remote_id TEXT NOT NULL,
    unwanted INTEGER NOT NULL DEFAULT 0, -- whether it is to be canceled
    PRIMARY KEY (task_id, remote_id)
);

-- Those that waited for an answer were kept with their conversation.
INSERT OR IGNORE INTO remote_tasks (task_id, remote_id)
SELECT asking.key, asking.value FROM conversations,
     json_each(CASE WHEN json_valid(agent_id) THEN agent_id ELSE '{}' END, '$.asking') asking
WHERE asking.type = 'text' AND asking.value <> '';
