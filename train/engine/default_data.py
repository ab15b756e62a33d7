"""Records the expert episodes that a stage trains on if the user names no store."""

from collections.abc import Sequence
from pathlib import Path

from accelerate import PartialState

from memonaut.core.settings import get_home_directory
from memonaut.train.collect import collect_demonstrations
from memonaut.train.engine.config import StageConfig


def record_default_episodes(
    config: StageConfig, sources: Sequence[tuple[str, list[str] | None, int]], min_seed_count: int
) -> Path:
    """Record the missing episodes of `sources`, each a (suite, groups, seed count), and return their store's path.

    If `config.max_steps` is below its default, each seed count shrinks in proportion, down to the given minimum.
    """
    store_directory = get_home_directory() / "training"
    fraction = min(1.0, config.max_steps / type(config).max_steps)
    with PartialState().main_process_first():
        for suite, groups, seed_count in sources:
            collect_demonstrations(
                store_directory, suite, groups, range(max(min_seed_count, round(seed_count * fraction)))
            )
    return store_directory
