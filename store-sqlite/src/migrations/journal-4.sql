-- From now on a `sequence` is only an order. Sizes are kept here, with 32 bytes for each row.

CREATE TABLE log_sizes (
    service TEXT PRIMARY KEY,
    bytes INTEGER NOT NULL
) STRICT;

INSERT INTO log_sizes
SELECT service, sum(32 + octet_length(service) + octet_length(text)) FROM logs GROUP BY service;

CREATE INDEX logs_by_service ON logs (service);
CREATE INDEX paused_runs ON runs (id) WHERE state IS NOT NULL;

-- It has one row.
CREATE TABLE retention (
    -- For the logs, and as much again for the calls.
    max_bytes INTEGER NOT NULL,
    call_bytes INTEGER NOT NULL,
    has_dropped_calls INTEGER NOT NULL
) STRICT;

-- A journal well past the default of 64 MiB had a larger limit, which was not stored. It gets room
-- to grow, so that nothing is dropped before its gateway says again what the limit is.
INSERT INTO retention
SELECT iif(log_bytes + call_bytes > 65 << 20, 2 * (log_bytes + call_bytes), 64 << 20), call_bytes, 0
FROM (SELECT coalesce(sum(bytes), 0) AS log_bytes FROM log_sizes),
     (SELECT coalesce(sum(32 + octet_length(records)), 0) AS call_bytes FROM calls);

CREATE TRIGGER log_added AFTER INSERT ON logs BEGIN
    INSERT INTO log_sizes VALUES (new.service, 32 + octet_length(new.service) + octet_length(new.text))
    ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER log_dropped AFTER DELETE ON logs BEGIN
    UPDATE log_sizes SET bytes = bytes - 32 - octet_length(old.service) - octet_length(old.text)
    WHERE service = old.service;
END;

CREATE TRIGGER calls_added AFTER INSERT ON calls BEGIN
    UPDATE retention SET call_bytes = call_bytes + 32 + octet_length(new.records);
END;

CREATE TRIGGER calls_dropped AFTER DELETE ON calls BEGIN
    UPDATE retention SET call_bytes = call_bytes - 32 - octet_length(old.records), has_dropped_calls = 1;
END;
