-- Format version 1. Times are Unix seconds. See docs/storage.md.
BEGIN;

CREATE TABLE fixes (
    time_s REAL NOT NULL,
    status TEXT NOT NULL,
    nodes INTEGER NOT NULL,
    east_m REAL,
    north_m REAL,
    up_m REAL,
    var_east_m2 REAL,
    cov_m2 REAL,
    var_north_m2 REAL,
    lat REAL,
    lon REAL
);
CREATE INDEX fixes_by_time ON fixes (time_s);

-- The run is in the key so that a node that restarts with a wrong clock overwrites nothing.
CREATE TABLE features (
    second INTEGER NOT NULL,
    node TEXT NOT NULL,
    run INTEGER NOT NULL,
    records BLOB NOT NULL,
    UNIQUE (second, node, run)
);

CREATE TABLE pings (
    time_s REAL NOT NULL,
    result TEXT NOT NULL,
    cotans_png BLOB,
    likelihood_png BLOB,
    network_png BLOB
);
CREATE INDEX pings_by_time ON pings (time_s);

PRAGMA application_id = 0x48594458;
PRAGMA user_version = 1;
COMMIT;
