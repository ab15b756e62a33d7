import pytest

from memonaut.eval.paired import compare_scores, compute_auroc
from memonaut.eval.results.metrics import compute_wilson_interval


def test_repairs_and_harms_count_the_cases_that_changed():
    comparison = compare_scores([[False, False, True, True]], [[True, True, False, True]])
    assert (comparison["repairs"], comparison["harms"], comparison["difference"]) == (2, 1, 0.25)


def test_interval_resamples_episodes_not_steps():
    comparison = compare_scores([[False] * 50, [True] * 50], [[True] * 50, [True] * 49 + [False]])
    assert comparison["ci95"] == [-0.02, 1]


def test_interval_has_a_width_if_all_pairs_agree():
    assert compare_scores([[True]] * 32, [[True]] * 32)["ci95"] == [-0.1072, 0.1072]


def test_auroc_counts_a_tie_as_half():
    assert compute_auroc([1, 0], [0, 0]) == 0.75


@pytest.mark.parametrize(
    "successes, count, expected", [(8, 10, [0.4902, 0.9433]), (0, 32, [0, 0.1072]), (32, 32, [0.8928, 1])]
)
def test_wilson_interval_matches_reference_values(successes, count, expected):
    assert compute_wilson_interval(successes, count) == expected
