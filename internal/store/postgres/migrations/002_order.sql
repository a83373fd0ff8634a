-- A session's place in lists. It is the time of its last update, or later if another session already had that time or a later one.
-- From here on, approvals.time is such a place too.
ALTER TABLE sessions ADD COLUMN place timestamptz;
UPDATE sessions SET place = updated;
ALTER TABLE sessions ALTER place SET NOT NULL;
CREATE INDEX sessions_by_place ON sessions (place, id);

-- A trigger sets it, so that the writes of nodes that have not been upgraded yet keep the order too.
-- It takes no lock: two writes that overlap have no order to keep.
CREATE FUNCTION take_place() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.place := greatest(NEW.updated, (SELECT max(place) FROM sessions) + interval '1 microsecond');
    RETURN NEW;
END $$;
CREATE TRIGGER take_place BEFORE INSERT OR UPDATE OF updated ON sessions FOR EACH ROW EXECUTE FUNCTION take_place();
