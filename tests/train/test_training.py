import random

import pytest

from memonaut.agent.model.lora import load_backbone
from memonaut.checkpoints import COMPRESSOR, POLICY
from memonaut.core.checkpoint import Checkpoint
from memonaut.envs import InputError, ModelError
from memonaut.memory.latent.memory import load_compressor
from memonaut.train import policy
from memonaut.train.collect import collect_demonstrations, load_demonstrations
from memonaut.train.data import noisy_expert
from memonaut.train.data.examples import list_examples
from memonaut.train.engine.prefetch import Prefetcher
from memonaut.train.engine.trainer import Schedule


def test_a_trained_policy_loads_and_the_shipped_compressor_refuses_it(demonstration_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(policy, "VALIDATION_EXAMPLES", 1)
    policy.train(policy.PolicyConfig(demonstration_directory, tmp_path, start_from=POLICY, max_steps=1, batch_size=1))
    shipped, trained = (Checkpoint.load(directory, "policy") for directory in (POLICY, tmp_path))
    for shipped_key, trained_key in zip(sorted(shipped.weights), sorted(trained.weights), strict=True):
        assert 0 < (trained.weights[trained_key] - shipped.weights[shipped_key]).abs().max() < 0.01
    assert set(shipped.manifest.episodes) < set(trained.manifest.episodes)
    with pytest.raises(ModelError, match="made for another policy"):
        load_compressor(COMPRESSOR, load_backbone(tmp_path))


def test_an_injected_error_is_repaired_and_is_history_but_no_target(tmp_path, monkeypatch):
    monkeypatch.setattr(noisy_expert, "ERROR_RATE", 1)
    collect_demonstrations(tmp_path, "trails", ["plain"], range(1))
    (episode,) = load_demonstrations(tmp_path)
    errors = [step for step in episode.steps if step.probability == 0]
    assert len(errors) >= 2
    assert len(list_examples([episode])) == len(episode.steps) - len(errors)


def test_training_data_never_comes_from_test_seeds(tmp_path):
    with pytest.raises(InputError, match="reserved for testing"):
        collect_demonstrations(tmp_path, "trails", None, range(99_999, 100_001))


@pytest.mark.parametrize("group", ["test", "roundup", "dokuwiki.anything"])
def test_training_data_never_comes_from_test_applications(tmp_path, group):
    with pytest.raises(InputError, match="reserved for testing"):
        collect_demonstrations(tmp_path, "apps", [group], range(1))


def test_prefetched_batches_equal_those_built_in_place():
    schedule = Schedule(6, 0.1, 0, "run")
    in_place = Prefetcher(random.Random.random, schedule, 0)
    prefetched = Prefetcher(random.Random.random, schedule, 2)
    assert [prefetched(step, None) for step in range(2, 6)] == [in_place(step, None) for step in range(2, 6)]
