-- Version 2 of the history. Times are seconds since 1970, in UTC.

-- An API server, whichever context reaches it.
CREATE TABLE sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    server TEXT, -- its address; null if no context has had a valid one
    name TEXT NOT NULL -- the context through which it was last watched
);

CREATE TABLE clusters (
    id INTEGER PRIMARY KEY,
    source INTEGER NOT NULL,
    namespace TEXT NOT NULL, -- empty where there is none
    name TEXT NOT NULL,
    platform TEXT NOT NULL,
    uid TEXT, -- of the cluster that has this name now; null if there is none
    proven_version TEXT, -- the Kubernetes version that it was last proven to run
    UNIQUE (source, namespace, name, platform)
);

-- One period of recording by one process, with no sleep and no jump of the clock in it.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    started INTEGER NOT NULL,
    heartbeat INTEGER NOT NULL -- updated every second
);

-- A period in which a run saw a source in one state.
CREATE TABLE spans (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    source INTEGER NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER, -- null: until the run's last heartbeat
    body TEXT NOT NULL, -- JSON: one of a snapshot's `sources`
    unseen TEXT NOT NULL DEFAULT '[]' -- JSON: the clusters of the source that the run did not see
);
CREATE INDEX spans_by_source ON spans (source);

-- How much of a cluster a run sees at present. The run that sees the most records the cluster.
CREATE TABLE views (
    run INTEGER NOT NULL,
    cluster INTEGER NOT NULL,
    detail INTEGER NOT NULL,
    PRIMARY KEY (run, cluster)
) WITHOUT ROWID;

-- The texts of changes, each stored once.
CREATE TABLE texts (
    id INTEGER PRIMARY KEY,
    hash INTEGER NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX texts_by_hash ON texts (hash);

CREATE TABLE change_rows (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    cluster INTEGER NOT NULL,
    at INTEGER NOT NULL,
    object_id INTEGER NOT NULL,
    type_id INTEGER NOT NULL,
    status_id INTEGER NOT NULL,
    reason_id INTEGER,
    message_id INTEGER,
    key INTEGER -- the same in every process that sees this change, where the objects allow it
);
CREATE INDEX change_rows_by_time ON change_rows (at);
CREATE INDEX change_rows_by_cluster ON change_rows (cluster, at);
CREATE UNIQUE INDEX change_rows_by_key ON change_rows (key) WHERE key IS NOT NULL;

CREATE VIEW changes AS
SELECT id, run, cluster, at,
    (SELECT text FROM texts WHERE texts.id = object_id) AS object,
    (SELECT text FROM texts WHERE texts.id = type_id) AS type,
    (SELECT text FROM texts WHERE texts.id = status_id) AS status,
    (SELECT text FROM texts WHERE texts.id = reason_id) AS reason,
    (SELECT text FROM texts WHERE texts.id = message_id) AS message,
    key
FROM change_rows;

-- A cluster as it was from `at` until its next frame. Writers cache frames by id, so no id is used twice.
CREATE TABLE frames (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    cluster INTEGER NOT NULL,
    at INTEGER NOT NULL,
    base INTEGER, -- the frame that is needed to decode this one; null for the first of a chain
    body BLOB -- zstd, see frame/mod.rs; null if the cluster is gone
);
CREATE INDEX frames_by_cluster ON frames (cluster, at);

CREATE TABLE upgrades (
    id INTEGER PRIMARY KEY,
    cluster INTEGER NOT NULL,
    ended INTEGER, -- null while it runs
    body TEXT NOT NULL -- JSON: the `upgrade` of `history -o json`
);
CREATE INDEX upgrades_by_cluster ON upgrades (cluster);
