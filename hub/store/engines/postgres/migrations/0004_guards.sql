-- One row, which origin.py explains.
CREATE TABLE origin (mark text);
INSERT INTO origin VALUES (NULL);

-- A hub of format 1 looks at the format only as it starts, and it alone connects as `anet`. If it
-- was cut off during the upgrade, these stop it from joining again and from changing anything that
-- is logged: tasks, messages, nodes and access.
CREATE FUNCTION refuse_first_format() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    RAISE 'a newer anet has upgraded the database, so upgrade anet on this hub';
END $$;
CREATE TRIGGER refuse_first_format BEFORE INSERT ON hubs
    WHEN (current_setting('application_name') = 'anet') EXECUTE FUNCTION refuse_first_format();
CREATE TRIGGER refuse_first_format BEFORE INSERT ON events
    WHEN (current_setting('application_name') = 'anet') EXECUTE FUNCTION refuse_first_format();
CREATE TRIGGER refuse_first_format BEFORE INSERT ON audit
    WHEN (current_setting('application_name') = 'anet') EXECUTE FUNCTION refuse_first_format();
