-- All of this is derived from episodes.db, and is rebuilt if the file is deleted. docs/storage.md describes it.
CREATE TABLE IF NOT EXISTS entries (
    number  INTEGER PRIMARY KEY,
    episode TEXT NOT NULL UNIQUE,
    site    TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS entries_by_site ON entries (site);

-- The rowid is an entry's number.
CREATE VIRTUAL TABLE IF NOT EXISTS tasks USING fts5(task, tokenize = 'porter unicode61');

CREATE TABLE IF NOT EXISTS embeddings (
    number INTEGER NOT NULL,
    model  TEXT NOT NULL,
    vector BLOB NOT NULL,
    PRIMARY KEY (number, model)
);

CREATE TABLE IF NOT EXISTS encodings (
    episode     TEXT NOT NULL,
    part        TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    used        REAL NOT NULL,
    size        INTEGER NOT NULL,
    arrays      BLOB NOT NULL,
    PRIMARY KEY (episode, part, fingerprint)
);
CREATE INDEX IF NOT EXISTS encodings_by_use ON encodings (used, size);

-- The fact search index. A page is a step's observation. Step -1 holds the task and the answer.
CREATE TABLE IF NOT EXISTS pages (
    number  INTEGER PRIMARY KEY,
    episode TEXT NOT NULL,
    step    INTEGER NOT NULL,
    url     TEXT NOT NULL,
    started TEXT NOT NULL,
    UNIQUE (episode, step)
);
CREATE INDEX IF NOT EXISTS pages_by_url ON pages (url, started, step);
CREATE VIRTUAL TABLE IF NOT EXISTS page_words USING fts5(words, content = '', tokenize = 'porter unicode61');
