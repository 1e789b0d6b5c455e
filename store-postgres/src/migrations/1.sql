-- Texts are `bytea`, because `text` cannot hold a NUL, and depends on the database's encoding and
-- collation. A `service` is the JSON array [agent, name, inline digest, project].

-- It has one row. Writers lock that, so they commit in the order of their revisions.
CREATE TABLE mcpweave_revision (revision bigint NOT NULL);
INSERT INTO mcpweave_revision VALUES (0);

CREATE TABLE mcpweave_documents (
    kind bytea NOT NULL,
    owner bytea NOT NULL,
    name bytea NOT NULL,
    generation bigint NOT NULL,
    -- Null once it is deleted. The row stays, so that other processes find the deletion.
    body bytea,
    PRIMARY KEY (kind, owner, name)
);
CREATE INDEX ON mcpweave_documents (generation);

-- Returns the new revision, or null if a precondition fails. No key may be written twice.
CREATE FUNCTION mcpweave_apply(
    expected_revision bigint,
    expected_kinds bytea[], expected_owners bytea[], expected_names bytea[], expected_generations bigint[],
    kinds bytea[], owners bytea[], names bytea[], bodies bytea[],
    keeps_generations boolean
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    before bigint;
BEGIN
    SELECT revision INTO STRICT before FROM mcpweave_revision FOR UPDATE;
    IF before <> expected_revision OR EXISTS (
        SELECT FROM unnest(expected_kinds, expected_owners, expected_names, expected_generations)
            AS expected (kind, owner, name, generation)
        LEFT JOIN mcpweave_documents stored
            ON (stored.kind, stored.owner, stored.name) = (expected.kind, expected.owner, expected.name)
            AND stored.body IS NOT NULL
        WHERE stored.generation IS DISTINCT FROM expected.generation
    ) THEN
        RETURN NULL;
    ELSIF cardinality(kinds) = 0 THEN
        RETURN before;
    END IF;
    INSERT INTO mcpweave_documents AS stored
    SELECT kind, owner, name, before + 1, body FROM unnest(kinds, owners, names, bodies) AS new (kind, owner, name, body)
    ON CONFLICT (kind, owner, name) DO UPDATE SET body = excluded.body, generation = CASE
        WHEN keeps_generations AND stored.body IS NOT NULL AND excluded.body IS NOT NULL THEN stored.generation
        ELSE excluded.generation
    END;
    UPDATE mcpweave_revision SET revision = before + 1;
    RETURN before + 1;
END $$;

CREATE TABLE mcpweave_gateways (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source bytea,
    revision bigint NOT NULL DEFAULT 0,
    -- By the database's clock, so that the gateways' clocks need not agree.
    renewed timestamptz NOT NULL DEFAULT now(),
    has_ended boolean NOT NULL DEFAULT false,
    -- What to add to the audit if the gateway dies.
    last_batch bytea
);
CREATE VIEW mcpweave_live_gateways AS
SELECT id, source, revision FROM mcpweave_gateways WHERE NOT has_ended AND renewed > now() - interval '15 s';

CREATE TABLE mcpweave_statuses (
    gateway bigint NOT NULL REFERENCES mcpweave_gateways ON DELETE CASCADE,
    service bytea NOT NULL,
    status bytea NOT NULL,
    PRIMARY KEY (gateway, service)
);

CREATE TABLE mcpweave_memos (
    key bytea PRIMARY KEY,
    written timestamptz NOT NULL DEFAULT now(),
    text bytea NOT NULL
);
CREATE INDEX ON mcpweave_memos (written);

-- It has one row. Writers of logs and calls lock that, so they commit in the order of their
-- sequence numbers, and a reader who follows them skips none.
CREATE TABLE mcpweave_retention (
    -- For the logs, and as much again for the calls.
    max_bytes bigint NOT NULL,
    has_dropped_calls boolean NOT NULL
);
INSERT INTO mcpweave_retention VALUES (64 << 20, false);

CREATE TABLE mcpweave_calls (
    -- The bytes that were written up to and with this row, so that a span's size is a subtraction.
    sequence bigint PRIMARY KEY,
    records bytea NOT NULL
);

CREATE FUNCTION mcpweave_append_calls(batches bytea[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    allowed bigint;
    newest bigint;
BEGIN
    -- A crash may lose the last call records and logs, so the lock is not held for a flush.
    PERFORM set_config('synchronous_commit', 'off', true);
    SELECT max_bytes INTO STRICT allowed FROM mcpweave_retention FOR UPDATE;
    INSERT INTO mcpweave_calls
    SELECT (SELECT coalesce(max(sequence), 0) FROM mcpweave_calls) + sum(32 + length(records)) OVER (ORDER BY place), records
    FROM unnest(batches) WITH ORDINALITY AS new (records, place);
    SELECT max(sequence) INTO newest FROM mcpweave_calls;
    DELETE FROM mcpweave_calls WHERE sequence < newest - allowed;
    IF FOUND THEN
        UPDATE mcpweave_retention SET has_dropped_calls = true WHERE NOT has_dropped_calls;
    END IF;
END $$;

CREATE TABLE mcpweave_logs (
    sequence bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    time_ms bigint NOT NULL,
    service bytea NOT NULL,
    text bytea NOT NULL,
    bytes bigint GENERATED ALWAYS AS (32 + length(service) + length(text)) STORED
);
CREATE INDEX ON mcpweave_logs (service, sequence);

CREATE TABLE mcpweave_log_sizes (service bytea PRIMARY KEY, bytes bigint NOT NULL);

CREATE FUNCTION mcpweave_append_logs(times bigint[], services bytea[], texts bytea[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    excess bigint;
    largest bytea;
    freed bigint;
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true);
    PERFORM FROM mcpweave_retention FOR UPDATE;
    WITH added AS (
        INSERT INTO mcpweave_logs (time_ms, service, text)
        SELECT time_ms, service, text FROM unnest(times, services, texts) WITH ORDINALITY AS new (time_ms, service, text, place)
        ORDER BY place RETURNING service, bytes
    )
    INSERT INTO mcpweave_log_sizes AS known SELECT service, sum(bytes) FROM added GROUP BY service
    ON CONFLICT (service) DO UPDATE SET bytes = known.bytes + excluded.bytes;

    -- The oldest lines of the largest log go first, so a noisy service affects only itself.
    SELECT sum(bytes) - (SELECT max_bytes FROM mcpweave_retention) INTO excess FROM mcpweave_log_sizes;
    WHILE excess > 0 LOOP
        SELECT service INTO largest FROM mcpweave_log_sizes ORDER BY bytes DESC LIMIT 1;
        WITH oldest AS (
            SELECT sequence, sum(bytes) OVER (ORDER BY sequence) - bytes AS bytes_before
            FROM (SELECT sequence, bytes FROM mcpweave_logs WHERE service = largest ORDER BY sequence LIMIT 500) lines
        ), dropped AS (
            DELETE FROM mcpweave_logs WHERE sequence IN (SELECT sequence FROM oldest WHERE bytes_before < excess)
            RETURNING bytes
        )
        SELECT sum(bytes) INTO freed FROM dropped;
        EXIT WHEN freed IS NULL;
        UPDATE mcpweave_log_sizes SET bytes = bytes - freed WHERE service = largest;
        excess := excess - freed;
    END LOOP;
END $$;

-- The audit. Unlike the logs and the calls, it is limited by age and not by size.
CREATE TABLE mcpweave_events (
    sequence bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    first_ms bigint NOT NULL,
    last_ms bigint NOT NULL,
    events bytea NOT NULL
);
CREATE INDEX ON mcpweave_events (last_ms);

CREATE TABLE mcpweave_runs (
    id bytea PRIMARY KEY,
    -- The order of first writing, by which the oldest are dropped.
    sequence bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    workflow bytea NOT NULL,
    -- Set while the run is going on.
    gateway bigint,
    summary bytea NOT NULL,
    -- Set while the run is paused.
    state bytea
);
CREATE INDEX ON mcpweave_runs (id) WHERE state IS NOT NULL;

-- What gateways leave for each other, such as which of them holds a session.
CREATE TABLE mcpweave_shared_records (
    key bytea PRIMARY KEY,
    version bigint NOT NULL UNIQUE,
    expires timestamptz NOT NULL,
    text bytea NOT NULL
);
CREATE INDEX ON mcpweave_shared_records (expires);

-- It has one row. Writers lock that, so a reader who follows the versions skips none.
CREATE TABLE mcpweave_shared_version (version bigint NOT NULL);
INSERT INTO mcpweave_shared_version VALUES (0);

-- Returns each record's new version, or null if its key has another version than the expected one.
CREATE FUNCTION mcpweave_share(keys bytea[], versions bigint[], lifetimes_ms bigint[], texts bytea[])
RETURNS SETOF bigint LANGUAGE plpgsql AS $$
DECLARE
    newest bigint;
    given record;
BEGIN
    -- With the clock in them, versions still grow after a failover has lost the last writes.
    SELECT greatest(version, extract(epoch FROM now()) * 1e6) INTO STRICT newest FROM mcpweave_shared_version FOR UPDATE;
    DELETE FROM mcpweave_shared_records WHERE expires <= now();
    FOR given IN SELECT * FROM unnest(keys, versions, lifetimes_ms, texts) AS new (key, version, lifetime_ms, text) LOOP
        IF given.version = coalesce((SELECT version FROM mcpweave_shared_records WHERE key = given.key), 0) THEN
            newest := newest + 1;
            INSERT INTO mcpweave_shared_records
            VALUES (given.key, newest, now() + least(given.lifetime_ms, 1e13) * interval '1 ms', given.text)
            ON CONFLICT (key) DO UPDATE SET version = excluded.version, expires = excluded.expires, text = excluded.text;
            RETURN NEXT newest;
        ELSE
            RETURN NEXT NULL;
        END IF;
    END LOOP;
    UPDATE mcpweave_shared_version SET version = newest;
END $$;
