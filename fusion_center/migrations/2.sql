-- Format version 2: a fix's speed and course, and why it is unreliable.
BEGIN;

ALTER TABLE fixes ADD COLUMN speed_mps REAL;
ALTER TABLE fixes ADD COLUMN course_deg REAL;
ALTER TABLE fixes ADD COLUMN reason TEXT;

PRAGMA user_version = 2;
COMMIT;
