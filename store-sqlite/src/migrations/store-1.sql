CREATE TABLE documents (
    kind TEXT NOT NULL,
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    -- The revision that wrote it. The largest is the store's revision.
    generation INTEGER NOT NULL,
    -- Null once it is deleted. The row stays, so that other processes find the deletion.
    body TEXT,
    PRIMARY KEY (kind, owner, name)
) STRICT;

CREATE INDEX documents_by_generation ON documents (generation);
