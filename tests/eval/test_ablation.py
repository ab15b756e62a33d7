import pytest

from memonaut.envs import InputError
from memonaut.eval.ablation import ablate


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    arms = ["latent", "injected", "shuffled", "task-only", "fixed"]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("MEMONAUT_HOME", str(tmp_path_factory.mktemp("home")))
        output_directory = tmp_path_factory.mktemp("ablation")
        return ablate(
            "trails", output_directory, arms, only=["working"], seeds=range(100_002, 100_004), only_missed=True
        )


@pytest.mark.parametrize("control", ["shuffled", "task-only", "fixed"])
def test_control_repairs_fewer_decisions_than_latent_memory(result, control):
    comparisons = result["against"]["none"]
    assert comparisons[control]["rate"] < comparisons["latent"]["rate"]


def test_injected_episodes_do_not_change_the_rate(result):
    assert result["against"]["latent"]["injected"]["difference"] == 0


def test_gate_scores_required_blocks_above_injected_blocks(result):
    assert result["gate"]["auroc"] > 0.9


def test_unknown_arm_is_refused_before_any_output(tmp_path):
    with pytest.raises(InputError, match="'latnet' is neither a directory"):
        ablate("trails", tmp_path / "out", ["latnet"])
    assert not (tmp_path / "out").exists()
