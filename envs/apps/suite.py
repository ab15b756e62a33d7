"""The `apps` suites. A group is APPLICATION.TEMPLATE, and a seed decides the values and the wording.

All three suites have the same tasks. They differ in the verified demonstrations that precede a task.
"""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import zip_longest
from pathlib import Path

from memonaut.envs.apps.application import load_application
from memonaut.envs.apps.instance import Instance
from memonaut.envs.apps.scenario import Scenario, Template
from memonaut.envs.apps.splits import APPLICATION_NAMES, TEST, TRAIN, VALIDATION
from memonaut.envs.apps.task import ApplicationTask
from memonaut.envs.tasks import FIRST_TEST_SEED, Suite, Task

APPS_SUITES = (
    "apps",  # no demonstration
    "apps-sibling",  # one of the same template, with other values and wording
    "apps-transfer",  # one of each other template of the application
)
DEMONSTRATION_SEEDS = range(2 * FIRST_TEST_SEED, 2 * FIRST_TEST_SEED + 12)


def _format_instruction(scenario: Scenario, seed: int) -> str:
    return _select_phrasing(scenario, seed).format(**scenario.values)


def _select_phrasing(scenario: Scenario, seed: int) -> str:
    return scenario.phrasings[seed % len(scenario.phrasings)]


class _TaskFactory:
    """Creates tasks, and an instance of each application at its first task."""

    def __init__(self, suite_name: str, templates: dict[str, Template], stack: ExitStack) -> None:
        from faker import Faker

        self._suite_name = suite_name
        self._templates = templates
        self._stack = stack
        self._instances: dict[str, Instance] = {}
        self._faker = Faker("en_US")
        self._lock = threading.Lock()

    def create_task(self, group: str, seed: int) -> ApplicationTask:
        task = self._create_plain_task(self._suite_name, group, seed)
        if self._suite_name == "apps-sibling":
            task.list_demonstrations = partial(self._list_siblings, task)
        elif self._suite_name == "apps-transfer":
            task.list_demonstrations = partial(self._list_other_templates, task)
        return task

    def _create_plain_task(self, suite_name: str, group: str, seed: int) -> ApplicationTask:
        with self._lock:
            instance = self._get_instance(group.partition(".")[0])
            self._faker.seed_instance(f"{group}/{seed}")
            self._faker.unique.clear()
            scenario = self._templates[group](self._faker, instance.seed_state)
        return ApplicationTask(
            f"{suite_name}/{group}/{seed}",
            _format_instruction(scenario, seed),
            instance.origin + (scenario.start_path or instance.application.home_path),
            group,
            login=str(instance.login_file) if scenario.logged_in else None,
            seed=seed,
            instance=instance,
            scenario=scenario,
        )

    def _get_instance(self, name: str) -> Instance:
        if name not in self._instances:
            directory = self._stack.enter_context(tempfile.TemporaryDirectory(prefix=f"memonaut-{name}-"))
            instance = Instance(load_application(name), Path(directory))
            self._instances[name] = self._stack.enter_context(closing(instance))
        return self._instances[name]

    def _list_siblings(self, task: ApplicationTask) -> list[Task]:
        """Return the one demonstration in another wording that shares the fewest values with `task`."""
        phrasing = _select_phrasing(task.scenario, task.seed)

        def measure_overlap(other: ApplicationTask) -> tuple[bool, int]:
            values = other.scenario.values
            shared_count = sum(values.get(name) == value for name, value in task.scenario.values.items())
            return _select_phrasing(other.scenario, other.seed) == phrasing, shared_count

        siblings = [self._create_plain_task("apps", task.group, seed) for seed in DEMONSTRATION_SEEDS]
        return [min(siblings, key=measure_overlap)]

    def _list_other_templates(self, task: ApplicationTask) -> list[Task]:
        prefix = f"{task.instance.application.name}."
        groups = [group for group in self._templates if group.startswith(prefix) and group != task.group]
        return [self._create_plain_task("apps", group, DEMONSTRATION_SEEDS[0]) for group in groups]


@contextmanager
def open_apps(suite_name: str = "apps") -> Iterator[Suite]:
    """Yield the suite `suite_name`, one of `APPS_SUITES`. Its servers stop when the context exits."""
    templates: dict[str, Template] = {}
    sets: dict[str, list[str]] = {}
    for name in APPLICATION_NAMES:
        own_templates = load_application(name).templates
        sets[name] = [f"{name}.{template.__name__.replace('_', '-')}" for template in own_templates]
        templates.update(zip(sets[name], own_templates, strict=True))
    for split, names in {"train": TRAIN, "validation": VALIDATION, "test": TEST}.items():
        interleaved = zip_longest(*(sets[name] for name in names))  # so that workers use different applications
        sets[split] = [group for groups in interleaved for group in groups if group]
    with ExitStack() as stack:
        yield Suite(list(templates), sets["test"], _TaskFactory(suite_name, templates, stack).create_task, sets)
