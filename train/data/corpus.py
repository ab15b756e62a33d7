"""The episodes and reading sets that the policy and the ranker are trained and validated on."""

from dataclasses import dataclass
from pathlib import Path

from memonaut.envs.apps import splits
from memonaut.envs.miniwob.suite import VALIDATION as MINIWOB_VALIDATION
from memonaut.envs.task_metadata import APPS, MINIWOB, parse_task_id
from memonaut.memory.episodes import Episode
from memonaut.train.collect import list_failed_runs, load_demonstrations
from memonaut.train.data import reading_tasks
from memonaut.train.data.examples import Example, list_examples, list_unfinished_examples, split_episodes
from memonaut.train.data.mixture import Generator, Mixture
from memonaut.train.data.phrasings import load_phrasings

VALIDATION_SITES = {APPS: splits.VALIDATION, MINIWOB: MINIWOB_VALIDATION}


@dataclass(frozen=True)
class Corpus:
    """The training mixture and the validation examples of one store."""

    episodes: list[Episode]  # all that supply a gradient
    mixture: Mixture
    validation: list[Example]
    credits: tuple[str, ...]  # of the data that is not in `episodes`


def _is_for_validation(episode: Episode) -> bool:
    metadata = parse_task_id(episode.task_id)
    return metadata.site in VALIDATION_SITES.get(metadata.source, ())


def load_corpus(
    store_directory: Path, reading_directory: Path | None, generators: dict[str, Generator], focus: str | None = None
) -> Corpus:
    """Return the store's training data. A store without validation tasks gives up a share of its episodes."""
    verified = load_demonstrations(store_directory)
    validation = list(filter(_is_for_validation, verified))
    training = [episode for episode in verified if not _is_for_validation(episode)]
    if not (training and validation):
        training, validation = split_episodes(verified)
    failed = [episode for episode in list_failed_runs(store_directory) if not _is_for_validation(episode)]
    if reading_directory:
        generators = generators | {"reading": reading_tasks.ReadingTasks(reading_directory).create_example}
    mixture = Mixture(
        list_examples(training) + list_unfinished_examples(failed), generators, load_phrasings(store_directory), focus
    )
    credits = reading_tasks.CREDITS if reading_directory else ()
    return Corpus(training + failed, mixture, list_examples(validation), credits)
