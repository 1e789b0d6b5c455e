-- The audit. Unlike the logs and the calls, it is limited by age and not by size.
CREATE TABLE events (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    first_ms INTEGER NOT NULL,
    last_ms INTEGER NOT NULL,
    events TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_time ON events (last_ms, first_ms);

-- What to add to the audit if a gateway dies.
CREATE TABLE last_batches (
    gateway INTEGER PRIMARY KEY,
    events TEXT NOT NULL
) STRICT;
