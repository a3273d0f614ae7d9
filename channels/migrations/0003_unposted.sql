-- What a restore has to tell a chat. The channel posts it when it next starts.
CREATE TABLE unposted (id INTEGER PRIMARY KEY, chat TEXT NOT NULL, text TEXT NOT NULL);
