ALTER TABLE task_texts ADD COLUMN guest TEXT; -- JSON: for whom its sender passed it on
