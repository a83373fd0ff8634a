-- A session's place in lists. It is the time of its last update, or later if another session already had that time or a later one.
-- From here on, approvals.time is such a place too.
ALTER TABLE sessions ADD COLUMN place INTEGER NOT NULL DEFAULT 0;
UPDATE sessions SET place = updated;
CREATE INDEX sessions_by_place ON sessions (place);
DROP INDEX sessions_by_dir;
CREATE INDEX sessions_by_dir ON sessions (dir, place);
