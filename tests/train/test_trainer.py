import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from memonaut.envs import InputError
from memonaut.train.engine import trainer
from memonaut.train.engine.trainer import Schedule, run_training_loop


class LinearObjective(torch.nn.Linear):
    """Fits y = 3x. Its dropout makes the result depend on torch's seed."""

    def __init__(self):
        super().__init__(2, 1)

    def forward(self, x):
        inputs = torch.nn.functional.dropout(torch.full((2,), x), 0.5)
        return (super().forward(inputs) - 3 * x).square().sum()


def run_training(output_directory, interrupt_step=None, run_id="run"):
    """Train for 100 steps, and return the weights and the index of the first step that ran."""
    steps = []

    def build_batches(step, rng):
        if step == interrupt_step:
            raise KeyboardInterrupt
        steps.append(step)
        return [rng.random(), rng.random()]

    torch.manual_seed(0)
    objective = LinearObjective()
    run_training_loop(
        objective, build_batches, lambda: {"exact": 1}, Schedule(100, 0.05, 0, run_id), output_directory, lambda _: None
    )
    return objective.weight, steps[0]


@pytest.fixture
def interrupted_directory(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_training(tmp_path / "interrupted", interrupt_step=70)
    return tmp_path / "interrupted"


def test_resumed_run_gives_the_weights_of_an_uninterrupted_one(interrupted_directory, tmp_path):
    resumed_weights, first_step = run_training(interrupted_directory)
    expected_weights, _ = run_training(tmp_path / "uninterrupted")
    assert first_step == trainer.SAVE_INTERVAL_STEPS
    assert torch.equal(resumed_weights, expected_weights)


def test_state_of_another_run_is_refused(interrupted_directory):
    with pytest.raises(InputError, match="other data or settings"):
        run_training(interrupted_directory, run_id="another")


def test_learning_rate_warms_up_holds_and_decays_linearly(tmp_path):
    run_training(tmp_path)
    points = EventAccumulator(str(tmp_path / "curves")).Reload().Scalars("rate")
    ratios = [points[step].value / 0.05 for step in (0, 3, 30, 65, 99)]
    assert ratios == pytest.approx([0.02, 1, 1, 0.51, 0.034], abs=1e-4)


def test_latest_of_the_best_late_validations_is_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "SAVE_INTERVAL_STEPS", 1)
    objective = LinearObjective()
    scores = iter([9, 0, 0, 0, 0, 0, 1, 3, 3, 2])
    validated_weights = []
    saved_metrics = []

    def compute_metrics():
        validated_weights.append(objective.weight.clone())
        return {"exact": next(scores)}

    run_training_loop(
        objective, lambda *_: [1.0], compute_metrics, Schedule(10, 0.05, 0, "run"), tmp_path, saved_metrics.append
    )
    assert saved_metrics == [{"exact": 3, "step": 9}]
    assert torch.equal(objective.weight, validated_weights[8])
