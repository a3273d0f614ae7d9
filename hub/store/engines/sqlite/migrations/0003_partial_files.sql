-- Set with `files`: the network in which they were made. A reassignment does not take them along.
ALTER TABLE task_outputs ADD COLUMN network_id TEXT;
