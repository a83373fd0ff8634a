-- What the first ten migrations make of an empty database. A new home starts from this, which is
-- quicker than replaying them, and takes any later migration as an old home does. They explain the columns.

CREATE TABLE events (
    session TEXT NOT NULL,
    seq INTEGER NOT NULL,
    time INTEGER NOT NULL,
    type TEXT NOT NULL,
    version INTEGER NOT NULL,
    crc INTEGER NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (session, seq)
) STRICT;

CREATE TABLE drafts (
    session TEXT NOT NULL,
    key TEXT NOT NULL,
    part INTEGER NOT NULL,
    text BLOB NOT NULL,
    PRIMARY KEY (session, key, part)
) STRICT;

CREATE TABLE blobs (
    hash TEXT PRIMARY KEY,
    data BLOB NOT NULL
) STRICT;

CREATE TABLE blob_uses (
    session TEXT NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (session, hash)
) STRICT, WITHOUT ROWID;
CREATE INDEX blob_uses_by_hash ON blob_uses (hash);

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    status TEXT NOT NULL,
    title TEXT NOT NULL,
    dir TEXT NOT NULL,
    model TEXT NOT NULL,
    created INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    parent TEXT NOT NULL DEFAULT '',
    task INTEGER NOT NULL DEFAULT 0,
    served TEXT NOT NULL DEFAULT '',
    tokens INTEGER NOT NULL DEFAULT 0,
    cost REAL DEFAULT 0,
    place INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;
CREATE INDEX sessions_by_time ON sessions (updated);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent != '';
CREATE INDEX sessions_unfinished ON sessions (served) WHERE status = 'running' OR served = 'once';
CREATE INDEX sessions_by_place ON sessions (place);
CREATE INDEX sessions_by_dir ON sessions (dir, place);

CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    requested INTEGER NOT NULL,
    resolved INTEGER,
    time INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;
CREATE INDEX approvals_by_session ON approvals (session);
CREATE INDEX approvals_pending ON approvals (session, requested) WHERE resolved IS NULL;
CREATE INDEX approvals_by_time ON approvals (time, session, requested) WHERE resolved IS NULL;

CREATE TABLE snapshots (
    session TEXT PRIMARY KEY,
    crc INTEGER NOT NULL,
    data BLOB NOT NULL
) STRICT;

CREATE TABLE objects (
    id INTEGER PRIMARY KEY,
    key INTEGER NOT NULL,
    hash BLOB NOT NULL,
    refs INTEGER NOT NULL,
    session TEXT
) STRICT;
CREATE INDEX objects_by_key ON objects (key);
CREATE INDEX objects_unused ON objects (session) WHERE refs = 0;

CREATE TABLE object_data (
    id INTEGER PRIMARY KEY,
    children TEXT NOT NULL,
    data BLOB NOT NULL
) STRICT;

CREATE TABLE roots (
    session TEXT NOT NULL,
    id INTEGER NOT NULL,
    PRIMARY KEY (session, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE forks (
    session TEXT PRIMARY KEY,
    lender TEXT NOT NULL,
    seq INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX forks_by_lender ON forks (lender);

CREATE TABLE chores (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    session TEXT NOT NULL,
    seq INTEGER NOT NULL,
    tries INTEGER NOT NULL,
    due INTEGER NOT NULL
) STRICT;
CREATE INDEX chores_by_time ON chores (kind, due);
CREATE INDEX chores_by_session ON chores (session);

CREATE TABLE marks (
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (session, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE spending (
    session TEXT NOT NULL,
    time INTEGER NOT NULL,
    model TEXT NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cost REAL,
    estimated INTEGER NOT NULL,
    priced INTEGER NOT NULL,
    PRIMARY KEY (session, time, model, priced)
) STRICT, WITHOUT ROWID;
CREATE INDEX spending_by_time ON spending (time);

CREATE TABLE texts (
    session TEXT NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX texts_by_session ON texts (session);

CREATE TABLE shelves (
    session TEXT PRIMARY KEY,
    shelf TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE remains (
    shelf TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    eraser TEXT
) STRICT, WITHOUT ROWID;
