-- A `service` of an inline upstream is the JSON array [null, name, digest].

CREATE TABLE runs (
    -- The order of first writing, by which the oldest are dropped.
    sequence INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    workflow TEXT NOT NULL,
    -- Set while the run is going on. Ids of gateways are never used again.
    gateway INTEGER,
    summary TEXT NOT NULL,
    -- Set while the run is paused.
    state TEXT
) STRICT;
