-- The bulk of a session is stored under a name called its shelf, which is what the column "session" holds in events, drafts,
-- snapshots, texts, blob_uses, objects, roots and forks. A shelf is named as its session is, unless this table says otherwise.
CREATE TABLE shelves (
    session TEXT PRIMARY KEY,
    shelf   TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The shelves of deleted sessions, until they are empty. One keeps the events that forks still borrow.
CREATE TABLE remains (
    shelf   TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    eraser  TEXT -- the session whose deletion is to erase it, or NULL if forks need all that is left
) STRICT, WITHOUT ROWID;
