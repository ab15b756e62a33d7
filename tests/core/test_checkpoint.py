import json
import shutil

import pytest
import torch

from memonaut.checkpoints import COMPRESSOR
from memonaut.core.checkpoint import PENDING_MANIFEST_NAME, WEIGHTS_NAME, Checkpoint
from memonaut.core.errors import ModelError
from memonaut.core.files import write_atomically


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(COMPRESSOR, tmp_path / "checkpoint")


def edit_manifest(directory, **changes):
    path = directory / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("last_written_name, is_committed", [(PENDING_MANIFEST_NAME, False), (WEIGHTS_NAME, True)])
def test_interrupted_save_leaves_the_old_or_the_new_checkpoint(directory, monkeypatch, last_written_name, is_committed):
    old = Checkpoint.load(directory, "compressor")
    new = Checkpoint(old.manifest, {"only": torch.ones(1)})

    def write_then_interrupt(path, content):
        write_atomically(path, content)
        if path.name == last_written_name:
            raise KeyboardInterrupt

    monkeypatch.setattr("memonaut.core.checkpoint.write_atomically", write_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        new.save(directory)
    expected = new if is_committed else old
    assert Checkpoint.load(directory, "compressor").weights.keys() == expected.weights.keys()


@pytest.mark.parametrize(
    "damage, expected",
    [
        (lambda directory: edit_manifest(directory, format=3), "newer Memonaut"),
        (lambda directory: edit_manifest(directory, format=1), "earlier prompt format"),
        (lambda directory: edit_manifest(directory, sha256="0"), "don't match their manifest"),
        (lambda directory: edit_manifest(directory, kind="policy"), "holds a policy"),
        (lambda directory: (directory / WEIGHTS_NAME).write_bytes(b"truncated"), "damaged"),
        (shutil.rmtree, "not a checkpoint"),
    ],
)
def test_unusable_checkpoint_error_names_the_cause(directory, damage, expected):
    damage(directory)
    with pytest.raises(ModelError, match=expected):
        Checkpoint.load(directory, "compressor")


def test_loading_does_not_open_the_home_store(directory, home):
    home.mkdir()
    (home / "episodes.db").write_text("not a database, " * 99)
    assert Checkpoint.load(directory, "compressor").weights
