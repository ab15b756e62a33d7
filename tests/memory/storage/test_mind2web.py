import json
from pathlib import Path

import pytest

from memonaut.envs import InputError
from memonaut.memory.storage.mind2web import read_mind2web
from memonaut.train.collect import import_mind2web, load_demonstrations

PUBLIC_SHARDS = Path(__file__).parents[4] / "shared/data/mind2web-train"


def write_shard(directory, shard_index, site, *tasks, encoding="utf-8"):
    rows = [
        {
            "annotation_id": f"{shard_index}-{index}",
            "website": site,
            "confirmed_task": f"Task {index}",
            "action_reprs": actions,
        }
        for index, actions in enumerate(tasks)
    ]
    (directory / f"train_{shard_index}.json").write_text(json.dumps(rows), encoding)


@pytest.fixture
def shards(tmp_path):
    clicks = [f"[link]  Item {index} -> CLICK" for index in range(30)]
    write_shard(tmp_path, 0, "a", clicks, ["[input]  City -> TYPE: Oslo", "[select]  Time -> SELECT: 5:00 PM"])
    write_shard(tmp_path, 1, "b", ["[button]  Other site -> CLICK"], encoding="utf-8-sig")
    write_shard(tmp_path, 8, "a", ["[button]  Only in the test -> CLICK"])
    return tmp_path


@pytest.fixture
def training_steps(shards):
    """The steps of shard 0."""
    first, second, *_ = read_mind2web(shards)
    return first.steps + second.steps


def test_candidates_are_deterministic(shards):
    assert [episode.steps for episode in read_mind2web(shards)] == [episode.steps for episode in read_mind2web(shards)]


def test_each_step_has_20_distinct_candidates(training_steps):
    assert {len({element.name for element in step.observation.elements}) for step in training_steps} == {20}


def test_target_position_is_shuffled(training_steps):
    assert len({step.action.element for step in training_steps}) > 10


def test_candidates_exclude_other_sites_and_the_test_shard(training_steps):
    names = {element.name for step in training_steps for element in step.observation.elements}
    assert names.isdisjoint({"Other site", "Only in the test"})


def test_action_has_the_recorded_target_and_value(training_steps):
    actions = [(step.observation.element(step.action.element).name, step.action.value) for step in training_steps[-2:]]
    assert actions == [("City", "Oslo"), ("Time", "5:00 PM")]


def test_test_shard_is_excluded_from_training(shards, tmp_path):
    for _ in range(2):
        import_mind2web(tmp_path / "store", shards)
    assert sorted(episode.id for episode in load_demonstrations(tmp_path / "store")) == ["0-0", "0-1", "1-0"]


@pytest.mark.parametrize(
    "content, cause",
    [("[{}]", "no 'action_reprs'"), ("[", "train_2.json"), ("{}", "train_2.json"), ("[1]", "train_2.json")],
)
def test_malformed_shard_is_named(shards, content, cause):
    (shards / "train_2.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        list(read_mind2web(shards))


@pytest.mark.skipif(not PUBLIC_SHARDS.exists(), reason="the public Mind2Web shards are not beside this checkout")
def test_every_public_step_loads():
    episodes = list(read_mind2web(PUBLIC_SHARDS))
    assert (len(episodes), sum(len(episode.steps) for episode in episodes)) == (900, 6918)
