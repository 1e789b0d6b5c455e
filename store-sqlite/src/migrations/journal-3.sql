CREATE TABLE calls (
    -- One count of bytes with that of `logs`, so that both keep to one limit.
    sequence INTEGER PRIMARY KEY,
    records TEXT NOT NULL
) STRICT;
