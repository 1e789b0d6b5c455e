-- What gateways leave for each other, such as which of them holds a session.
CREATE TABLE shared_records (
    version INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    expires_ms INTEGER NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX shared_records_by_expiry ON shared_records (expires_ms);
