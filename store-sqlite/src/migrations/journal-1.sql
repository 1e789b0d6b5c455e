-- A `service` is the JSON array [agent, name].

CREATE TABLE gateways (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source TEXT,
    revision INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE statuses (
    gateway INTEGER NOT NULL REFERENCES gateways ON DELETE CASCADE,
    service TEXT NOT NULL,
    status TEXT NOT NULL,
    PRIMARY KEY (gateway, service)
) STRICT;

CREATE TABLE memos (
    key TEXT PRIMARY KEY,
    written_ms INTEGER NOT NULL,
    text TEXT NOT NULL
) STRICT;

CREATE INDEX memos_by_age ON memos (written_ms);

CREATE TABLE logs (
    -- The bytes logged up to and with this line, so that the size of any span is a subtraction.
    sequence INTEGER PRIMARY KEY,
    time_ms INTEGER NOT NULL,
    service TEXT NOT NULL,
    text TEXT NOT NULL
) STRICT;
