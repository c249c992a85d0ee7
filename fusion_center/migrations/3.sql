-- Format version 3: alerts, a ping's echoes, pruning, and the tracker's memory.
BEGIN;

CREATE TABLE alerts (
    id INTEGER PRIMARY KEY,
    time_s REAL NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT,
    text TEXT NOT NULL,
    east_m REAL,
    north_m REAL,
    ended_s REAL,
    acknowledged_s REAL
);
CREATE INDEX alerts_by_time ON alerts (time_s);

ALTER TABLE pings ADD COLUMN echoes TEXT;

-- It finds a vessel in a month of quiet.
CREATE INDEX tracking_by_time ON fixes (time_s) WHERE status = 'tracking';

CREATE TABLE prunings (
    day TEXT NOT NULL,
    what TEXT NOT NULL,
    reason TEXT NOT NULL,
    rows INTEGER NOT NULL,
    first_s REAL NOT NULL,
    last_s REAL NOT NULL,
    PRIMARY KEY (day, what, reason)
);

CREATE TABLE facts (name TEXT PRIMARY KEY, value);
-- What was stored before there was any pruning is not pruned by default.
INSERT INTO facts SELECT 'kept_whole', 1
WHERE EXISTS (SELECT 1 FROM fixes) OR EXISTS (SELECT 1 FROM features) OR EXISTS (SELECT 1 FROM pings);

PRAGMA user_version = 3;
COMMIT;
