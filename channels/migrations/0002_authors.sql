-- Who wrote it, so that a retried task is still theirs.
ALTER TABLE lines ADD COLUMN person TEXT;
