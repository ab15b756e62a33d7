import stat
import zipfile

import pytest

from memonaut.envs import InputError
from memonaut.memory.stated import list_stated_facts
from memonaut.memory.storage.archive_writer import export_store
from memonaut.memory.storage.importer import import_episodes


def read_contents(store):
    episodes = [store.load(header.id) for header in store.headers()]
    return {
        "episodes": episodes,
        "screenshots": [step.observation.screenshot for episode in episodes for step in episode.steps],
        "facts": list_stated_facts(store),
        "pins": store.tables.headers.get_pinned_ids(),
        "settings": store.tables.settings.get_values(),
    }


@pytest.fixture
def archive_path(sample_store, tmp_path):
    export_store(sample_store, tmp_path / "export.zip")
    return tmp_path / "export.zip"


def test_import_restores_all_that_was_exported(sample_store, archive_path, store):
    assert import_episodes(store, archive_path) == {"imported": 3, "skipped": 0}
    assert read_contents(store) == read_contents(sample_store)


def test_export_is_private(archive_path):
    assert stat.S_IMODE(archive_path.stat().st_mode) == 0o600


def test_export_does_not_overwrite_a_file(sample_store, archive_path):
    with pytest.raises(InputError, match="exists"):
        export_store(sample_store, archive_path)


@pytest.mark.parametrize(
    "member_name, change, expected",
    [
        ("../up.json", lambda _: b"x", "it holds '../up.json'"),
        ("episodes/9.json", lambda _: b" " * 257_000_000, "past the limits"),
        ("episodes/2.json", lambda old: old.replace(b'"id":"new"', b'"id":"../x"'), "invalid id"),
        ("episodes/2.json", lambda old: old.replace(b'"started":"2', b'"started":"9'), "in the future"),
        ("episodes/0.json", lambda old: old.replace(b"[480,270]", b"[480000,270000]"), "invalid full_size"),
        ("memonaut.json", lambda old: old.replace(b'"kind":"text"', b'"kind":"other"'), "blocklist"),
        ("memonaut.json", lambda old: old.replace(b'"full_size"', b'"size"'), "unknown setting"),
        ("memonaut.json", lambda old: old.replace(b'"format":1', b'"format":2'), "newer version"),
        ("memonaut.json", lambda old: old.replace(b'"episodes":3', b'"episodes":4000000000'), "episodes are missing"),
    ],
)
def test_invalid_archive_is_refused_and_nothing_is_imported(archive_path, store, member_name, change, expected):
    with zipfile.ZipFile(archive_path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member_name] = change(members.get(member_name))
    with zipfile.ZipFile(archive_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match=expected):
        import_episodes(store, archive_path)
    assert store.count_episodes() == 0
    assert list_stated_facts(store) == []
