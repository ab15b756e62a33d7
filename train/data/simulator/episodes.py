"""Training examples from simulated episodes, in which the oracle acts and sometimes makes a plausible mistake."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace

from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Episode, Step
from memonaut.train.data.examples import Example
from memonaut.train.data.relevance import extract_stems
from memonaut.train.data.simulator.oracle import Oracle
from memonaut.train.data.simulator.schema import Application, sample_application
from memonaut.train.data.simulator.session import Session
from memonaut.train.data.simulator.tasks import SimulatedTask, TaskSampler
from memonaut.train.data.simulator.vocabulary import SCHEMA, WORDING, ValuePool

SIMULATED_TASK_ID = "simulator/random"
MAX_STEPS = 20
MISTAKE_RATES = (0.0, 0.0, 0.15, 0.3)  # of an episode's steps
MAX_FILLER_CHARACTERS = 80
DEMONSTRATION_COUNTS = ((0, 0),) * 8 + ((1, 0), (1, 0), (0, 1), (0, 6), (0, 6), (1, 3))  # of the same task, of others


def list_filler(observations: Iterable[Observation]) -> list[tuple[str, str]]:
    """Return the roles and names of real pages' links, buttons and lines that resemble nothing in the simulator."""
    reserved = extract_stems(str([WORDING["labels"], WORDING["commands"], SCHEMA["settings_pages"]]))
    reserved |= extract_stems(str([SCHEMA["information_pages"], SCHEMA["record_views"]]))
    items = set()
    for observation in observations:
        items |= {
            (element.role, element.name) for element in observation.elements if element.role in ("link", "button")
        }
        items |= {("", line) for line in observation.lines[-3:]}
    return sorted(
        item for item in items if len(item[1]) < MAX_FILLER_CHARACTERS and not extract_stems(item[1]) & reserved
    )


def _choose_mistake(session: Session, oracle: Oracle, task: str, rng: random.Random) -> Action | None:
    """Return an action that a policy might take and that can be undone, preferring links that resemble `task`."""
    form = oracle.find_write_form()
    if form and form.name == "edit" and rng.random() < 0.4:
        return next(iter(oracle.list_submit_actions(form)), None)
    if form and rng.random() < 0.8:
        return None
    task_stems = extract_stems(task)
    weights = {}
    for element_id, control in session.controls.items():
        if control.target and control.target != session.route:
            overlap = len(extract_stems(control.name) & task_stems)
            weights[element_id] = (0.2 if control.target.view == "other" else 1) + 6 * overlap
    return Action("click", rng.choices(list(weights), list(weights.values()))[0]) if weights else None


def _play_task(
    session: Session, task: SimulatedTask, mistake_rate: float, rng: random.Random
) -> list[tuple[Step, Sequence[Action]]]:
    """Return each step with all its correct actions, or nothing if the task can't be completed."""
    steps: list[tuple[Step, Sequence[Action]]] = []
    for goal in task.goals:
        oracle = Oracle(session, goal)
        while not oracle.is_reached():
            actions = oracle.list_actions()
            if not actions or len(steps) >= MAX_STEPS:
                return []
            mistake = _choose_mistake(session, oracle, task.instruction, rng) if rng.random() < mistake_rate else None
            action = mistake or rng.choice([actions[0], *actions])
            steps.append((Step(session.build_observation(), action, probability=float(action in actions)), actions))
            submission_count = len(session.submissions)
            session.apply_action(action)
            if len(session.submissions) > submission_count:
                oracle = Oracle(session, goal)
    steps.append((Step(session.build_observation(), task.final_action), [task.final_action]))
    return steps


class Simulator:
    """A source of examples. `filler` comes from `list_filler`."""

    def __init__(self, filler: Sequence[tuple[str, str]]) -> None:
        self._filler = filler
        self._pool = ValuePool()
        self._pending: list[Example] = []
        self._rng: random.Random | None = None

    def create_example(self, rng: random.Random) -> Example:
        """Return one decision. Successive calls with the same `rng` share episodes, which take long to play."""
        if rng is not self._rng or not self._pending:
            self._rng = rng
            self._pending = self.create_episode(rng)
            rng.shuffle(self._pending)
        return self._pending.pop()

    def _play_episode(
        self, original: Application, plan_seed: int, mistake_rate: float, rng: random.Random
    ) -> tuple[Episode, list[Sequence[Action]]] | None:
        """Return an episode on a copy of `original` and each step's correct actions, or None for an unsuitable task."""
        entities = [
            replace(entity, records=[record and dict(record) for record in entity.records])
            for entity in original.entities
        ]
        application = replace(original, entities=entities)
        task = TaskSampler(application, self._pool, plan_seed, rng).sample_task()
        if task is None:
            return None
        played = _play_task(Session(application, task.starts_logged_in), task, mistake_rate, rng)
        episode = Episode(task.instruction, "", steps=[step for step, _ in played], success=True)
        return (episode, [actions for _, actions in played]) if played else None

    def create_episode(self, rng: random.Random) -> list[Example]:
        """Return the decisions of one episode on a new application. A mistake's example has a correct action."""
        played = None
        while played is None:
            application = sample_application(self._pool, self._filler, rng)
            plan_seed = rng.getrandbits(32)
            played = self._play_episode(application, plan_seed, rng.choice(MISTAKE_RATES), rng)
        episode, correct_actions = played
        sibling_count, other_count = rng.choice(DEMONSTRATION_COUNTS)
        seeds = [plan_seed] * sibling_count + [rng.getrandbits(32) for _ in range(other_count)]
        earlier = [other[0] for seed in seeds if (other := self._play_episode(application, seed, 0, rng))]
        examples = []
        for index, (step, actions) in enumerate(zip(episode.steps, correct_actions, strict=True)):
            correct_step = step if step.action in actions else Step(step.observation, actions[0])
            example = Example(episode.task, episode.steps[:index], correct_step, SIMULATED_TASK_ID, earlier)
            examples.append(replace(example, future=episode.steps[index + 1 :], correct_actions=actions))
        return examples
