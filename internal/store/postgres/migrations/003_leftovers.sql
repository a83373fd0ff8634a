-- The images and objects that a deleted session used. Each is removed if nothing else uses it, a few in each transaction.
CREATE TABLE leftovers (
    session name_t NOT NULL,
    image   name_t,
    object  bytea
);
CREATE INDEX leftovers_by_session ON leftovers (session);
