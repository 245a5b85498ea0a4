-- Times are seconds since 1970, in UTC.

CREATE TABLE clusters (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    namespace TEXT NOT NULL, -- empty where there is none
    name TEXT NOT NULL,
    platform TEXT NOT NULL,
    UNIQUE (source, namespace, name, platform)
);

-- One unbroken stretch of recording by one process.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    heard INTEGER NOT NULL -- moved on every second
);

-- How long a run saw a source in one state.
CREATE TABLE spans (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    source TEXT NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER, -- null: until the run was last heard
    body TEXT NOT NULL, -- a SOURCE of the snapshot
    unseen TEXT NOT NULL DEFAULT '[]' -- JSON: the clusters that a source read only in part did not show
);
CREATE INDEX spans_by_source ON spans (source, run);

CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    cluster INTEGER NOT NULL,
    at INTEGER NOT NULL,
    object TEXT NOT NULL,
    type TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    message TEXT,
    key INTEGER -- the same in every process that sees this change, where the objects allow it
);
CREATE INDEX changes_by_time ON changes (at);
CREATE INDEX changes_by_cluster ON changes (cluster, at);
CREATE UNIQUE INDEX changes_by_key ON changes (key) WHERE key IS NOT NULL;

-- A cluster from `at` until its next frame.
CREATE TABLE frames (
    id INTEGER PRIMARY KEY,
    cluster INTEGER NOT NULL,
    at INTEGER NOT NULL,
    digest INTEGER, -- null: the cluster is gone
    base INTEGER, -- the whole frame that `body` is a difference from; null if it is whole itself
    body BLOB -- JSON, compressed with zlib
);
CREATE INDEX frames_by_cluster ON frames (cluster, at);

CREATE TABLE upgrades (
    id INTEGER PRIMARY KEY,
    cluster INTEGER NOT NULL,
    ended INTEGER, -- null while it runs
    body TEXT NOT NULL -- JSON
);
CREATE INDEX upgrades_by_cluster ON upgrades (cluster);

-- Retention has removed what came before this time.
CREATE TABLE horizon (at INTEGER NOT NULL);
INSERT INTO horizon VALUES (0);
