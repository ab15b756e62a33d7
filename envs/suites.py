"""The built-in suites, by name."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from memonaut.core.errors import InputError
from memonaut.envs.apps.suite import APPS_SUITES, open_apps
from memonaut.envs.miniwob.suite import open_miniwob
from memonaut.envs.pydocs import open_pydocs
from memonaut.envs.task_metadata import MINIWOB, PYDOCS, TRAILS
from memonaut.envs.tasks import Suite, Task
from memonaut.envs.trails.suite import open_trails

SUITES: dict[str, Callable[[], AbstractContextManager[Suite]]] = {
    **{name: partial(open_apps, name) for name in APPS_SUITES},
    MINIWOB.name: open_miniwob,
    TRAILS.name: open_trails,
    PYDOCS.name: open_pydocs,
}
MAX_EPISODES = 100_000


@contextmanager
def open_suite_tasks(name: str, groups: Sequence[str] | None, seeds: range) -> Iterator[Iterable[Task]]:
    """Serve the suite `name` while the context is open, and yield its task for each of `seeds` and `groups`.

    `groups` may name sets of groups, and None selects the suite's default. Raises `InputError` for an unknown group,
    or for more than `MAX_EPISODES` tasks.
    """
    with SUITES[name]() as suite:
        selected_groups = _expand_groups(suite, name, groups or suite.default_groups)
        if not suite.is_seeded:
            seeds = seeds[:1]
        episode_count = len(seeds) * len(selected_groups)
        if not 0 < episode_count <= MAX_EPISODES:
            raise InputError(
                f"The seeds must give from 1 to {MAX_EPISODES:,} episodes, as 100000:100010 does. "
                f"{seeds.start}:{seeds.stop} gives {episode_count:,}."
            )
        yield (suite.create_task(group, seed) for seed in seeds for group in selected_groups)


def _expand_groups(suite: Suite, suite_name: str, names: Sequence[str]) -> list[str]:
    groups = [group for name in names for group in suite.group_sets.get(name, [name])]
    for group in groups:
        if group not in suite.groups:
            raise InputError(
                f"{suite_name} has no {group!r}. Choose from: {', '.join([*suite.group_sets, *suite.groups])}."
            )
    return list(dict.fromkeys(groups))
