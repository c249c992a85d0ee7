-- Format version 3: alerts, a ping's echoes, and an index that finds a vessel in a month of quiet.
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

CREATE INDEX tracking_by_time ON fixes (time_s) WHERE status = 'tracking';

PRAGMA user_version = 3;
COMMIT;
