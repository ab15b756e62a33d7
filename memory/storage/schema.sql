-- Format version 3. docs/storage.md describes it.
CREATE TABLE IF NOT EXISTS episodes (
    id      TEXT PRIMARY KEY,
    started TEXT NOT NULL,
    task    TEXT NOT NULL,
    url     TEXT NOT NULL,
    task_id TEXT,
    policy  TEXT NOT NULL,
    memory  TEXT NOT NULL,
    status  TEXT NOT NULL,
    answer  TEXT,
    success INTEGER,
    error   TEXT
);
CREATE INDEX IF NOT EXISTS episodes_by_start ON episodes (started);

-- One row a step. The row after an episode's last step has no `step`, and holds the final observation.
CREATE TABLE IF NOT EXISTS steps (
    episode     TEXT NOT NULL REFERENCES episodes ON DELETE CASCADE,
    number      INTEGER NOT NULL,
    observation TEXT NOT NULL,
    screenshot  TEXT,
    step        TEXT,
    PRIMARY KEY (episode, number)
);
CREATE INDEX IF NOT EXISTS steps_by_screenshot ON steps (screenshot);
-- Once a step has aged, its observation is a BLOB: the same JSON, through zlib.
CREATE INDEX IF NOT EXISTS steps_at_full_size ON steps (episode) WHERE typeof(observation) = 'text';

CREATE TABLE IF NOT EXISTS pins (episode TEXT PRIMARY KEY REFERENCES episodes ON DELETE CASCADE);
-- Format 1 guaranteed full-size screenshots, so the upgrade pins its episodes.
INSERT OR IGNORE INTO pins SELECT id FROM episodes WHERE (SELECT user_version FROM pragma_user_version) = 1;

CREATE TABLE IF NOT EXISTS stated (
    id       TEXT PRIMARY KEY,
    subject  TEXT NOT NULL,
    relation TEXT NOT NULL,
    value    TEXT NOT NULL,
    site     TEXT NOT NULL,
    time     TEXT NOT NULL,
    text     TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value INTEGER NOT NULL);

-- The models that produced the derived data, by role: `retriever` and `policy`.
CREATE TABLE IF NOT EXISTS models (role TEXT PRIMARY KEY, name TEXT NOT NULL);

-- Forgetting. A digest is an HMAC-SHA-256 under one of the keys. The first key is the store's own.
CREATE TABLE IF NOT EXISTS keys (key BLOB NOT NULL);
INSERT INTO keys SELECT randomblob(32) WHERE NOT EXISTS (SELECT 1 FROM keys);
CREATE TABLE IF NOT EXISTS blocks (
    digest  TEXT PRIMARY KEY,
    kind    TEXT NOT NULL,
    length  INTEGER NOT NULL,
    tag     INTEGER NOT NULL,
    request TEXT NOT NULL,
    time    TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS forgotten (digest TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS pending (kind TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (name, kind));
CREATE TABLE IF NOT EXISTS audit (number INTEGER PRIMARY KEY, entry TEXT NOT NULL, hash TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS outside (
    path    TEXT NOT NULL,
    episode TEXT NOT NULL,
    kind    TEXT NOT NULL,
    time    TEXT NOT NULL,
    PRIMARY KEY (path, episode)
);
