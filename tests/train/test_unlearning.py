import shutil
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch

from memonaut.checkpoints import COMPRESSOR, LOCATOR, POLICY
from memonaut.core.checkpoint import Checkpoint
from memonaut.envs import Action, InputError, ModelError, Observation
from memonaut.memory import Episode, Step, Store
from memonaut.memory.checkpoint_guard import load_checkpoint
from memonaut.memory.forgetting import plan
from memonaut.train import unlearn as unlearn_module
from memonaut.train.data.examples import list_examples
from memonaut.train.engine.manifest import save_checkpoint
from memonaut.train.engine.unlearning_targets import load_unlearning_target
from memonaut.train.forgetting import forget_everywhere
from memonaut.train.unlearn import UnlearnConfig, unlearn_episodes

CANARY = "zq7canary4419"


@pytest.fixture
def private_episode(working_episodes):
    """The episode "private", which answers with the canary. It is in the home store, with other episodes."""
    *steps, last_step = working_episodes[0].steps
    episode = replace(
        working_episodes[0], id="private", steps=[*steps, replace(last_step, action=Action("answer", value=CANARY))]
    )
    with Store() as store:
        for stored in (episode, *working_episodes[1:]):
            store.save(stored)
    return episode


@pytest.fixture
def copy_checkpoint(private_episode, working_episodes, tmp_path):
    """Copies a shipped checkpoint to outside the home directory, as if it had been trained on the private episode."""

    def copy_shipped(shipped_directory, **manifest_changes):
        checkpoint = Checkpoint.load(shipped_directory, None)
        manifest = replace(
            checkpoint.manifest, episodes=dict.fromkeys(["private", working_episodes[1].id]), **manifest_changes
        )
        save_checkpoint(replace(checkpoint, manifest=manifest), tmp_path / shipped_directory.name)
        return tmp_path / shipped_directory.name

    return copy_shipped


def forget_private_episode(method="npo"):
    with Store() as store:
        return forget_everywhere(store, plan(store, ["private"]), method=method)["checkpoints"]


@torch.no_grad()
def measure_likelihood(directory, episode):
    target = load_unlearning_target(directory, [episode])
    examples = list(filter(target.can_learn_from, list_examples([episode])))
    return sum(float(predictions.likelihood) for predictions in target.predict_labels(examples))


@pytest.mark.parametrize("shipped_directory, method", [(COMPRESSOR, "npo"), (COMPRESSOR, "sbu"), (LOCATOR, "sbu")])
def test_forgetting_lowers_the_likelihood_of_the_episode(private_episode, copy_checkpoint, shipped_directory, method):
    directory = copy_checkpoint(shipped_directory)
    likelihood_before = measure_likelihood(directory, private_episode)
    assert forget_private_episode(method) == {str(directory): "unlearned"}
    assert "private" not in load_checkpoint(directory, None).manifest.episodes
    assert measure_likelihood(directory, private_episode) < likelihood_before


def memorize_episode(directory, episode):
    """Train the adapter in `directory` on `episode` for a few steps."""
    target = load_unlearning_target(directory, [])
    optimizer = torch.optim.Adam([weight for weight in target.module.parameters() if weight.requires_grad], lr=3e-4)
    for _ in range(3):
        (predictions,) = target.predict_labels(list_examples([episode]))
        (-predictions.likelihood).backward()
        optimizer.step()
        optimizer.zero_grad()
    Checkpoint(Checkpoint.load(directory, None).manifest, target.get_weights()).save(directory)


def test_unlearning_makes_a_memorized_canary_less_likely_and_updates_the_compressor(copy_checkpoint, monkeypatch):
    monkeypatch.setattr(unlearn_module, "MIN_STEP_COUNT", 1)
    episode = Episode("What is my code?", "", "private", steps=[Step(Observation(""), Action("answer", value=CANARY))])
    adapter_directory = copy_checkpoint(POLICY)
    memorize_episode(adapter_directory, episode)
    old_sha256 = Checkpoint.load(adapter_directory, "policy").manifest.sha256
    compressor_directory = copy_checkpoint(COMPRESSOR, fits=f"base+{old_sha256[:16]}")
    likelihood_before = measure_likelihood(adapter_directory, episode)

    unlearn_episodes(UnlearnConfig(adapter_directory, passes=2), [episode])

    assert measure_likelihood(adapter_directory, episode) < likelihood_before - 1
    new_sha256 = load_checkpoint(adapter_directory, "policy").manifest.sha256
    assert load_checkpoint(compressor_directory, "compressor").manifest.fits == f"base+{new_sha256[:16]}"
    file_names = {path.name for path in adapter_directory.iterdir()}
    assert file_names == {"adapter_config.json", "adapter_model.safetensors", "manifest.json"}


def test_interrupted_unlearning_leaves_the_checkpoint_and_its_copies_blocked(copy_checkpoint, monkeypatch, tmp_path):
    directory = copy_checkpoint(LOCATOR)
    monkeypatch.setattr(unlearn_module, "_train_target", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        forget_private_episode()
    for blocked_directory in (directory, shutil.copytree(directory, tmp_path / "copy")):
        with pytest.raises(ModelError, match="have been forgotten"):
            load_checkpoint(blocked_directory, "locator")


def test_checkpoint_with_other_forgotten_episodes_cannot_be_unlearned(copy_checkpoint, working_episodes):
    directory = copy_checkpoint(LOCATOR)
    forget_private_episode(method=None)
    with pytest.raises(InputError, match="Train it again"):
        unlearn_episodes(UnlearnConfig(directory), [working_episodes[1]])


def test_ranker_is_reported_as_blocked(copy_checkpoint):
    directory = copy_checkpoint(LOCATOR, kind="ranker")
    assert "holds a ranker, which can't be unlearned" in forget_private_episode()[str(directory)]


def test_forgetting_a_copy_of_public_data_does_not_block_the_shipped_weights():
    training_episodes = Checkpoint.load(POLICY, "policy").manifest.episodes
    public_id = next(episode_id for episode_id, task_id in training_episodes.items() if "mind2web" in task_id)
    with Store() as store:
        store.save(Episode("Look", "", public_id))
        forget_everywhere(store, plan(store, [public_id]))
    assert public_id in load_checkpoint(POLICY, "policy").manifest.episodes
