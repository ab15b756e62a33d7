"""The worker of offline Mind2Web: it ranks a step's candidates, and each arm predicts an action. It gets no label."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypedDict

from memonaut.agent.agent import Agent
from memonaut.agent.deliberation import Deliberation
from memonaut.agent.dialects import FaraDialect, GenericDialect, UiTarsDialect
from memonaut.agent.listing import choices, list_page
from memonaut.agent.types import Decision, Situation
from memonaut.core.errors import InputError, ModelError, PolicyError, StoreError
from memonaut.envs.datasets.mind2web import StepInput
from memonaut.envs.observation import Observation
from memonaut.eval.arms import ArmDescription, Arms
from memonaut.eval.mind2web.ranker import Ranker
from memonaut.memory.episodes import Episode
from memonaut.memory.interface import Memory
from memonaut.memory.storage.mind2web import parse_history_step

DEFAULT_TOP_K = 50
CACHED_SEARCH_COUNT = 8
OPERATIONS = {"click": "CLICK", "type": "TYPE", "select": "SELECT"}  # by action kind
OFFLINE_INSTRUCTIONS = "Reply with a single action, which must be click, type or select."


class Prediction(TypedDict, total=False):
    """A line of steps.jsonl."""

    step: str
    candidates: int  # before ranking
    offered: list[str]  # the candidate ids that the ranker retained
    element: str | None
    operation: str
    seconds: float
    memory_tokens: int
    prompt_tokens: int
    completion_tokens: int
    error: str  # a failure of the environment, which is retried
    crashed: str  # an exception in the agent, which scores 0


class PredictionJob(NamedTuple):
    """One step, to predict in each of `arms`."""

    step: StepInput
    arms: tuple[str, ...]
    attempt: int = 1


class _RankedStep(NamedTuple):
    episode: Episode  # with the correct previous actions
    observation: Observation
    candidate_ids: list[str]  # by element id


@dataclass
class PredictionWorkerFactory(Arms):
    """Creates workers that run `PredictionJob`s on the `top_k` best candidates."""

    top_k: int = DEFAULT_TOP_K

    def describe_arms(self) -> dict[str, ArmDescription]:
        """Return each arm's description. Raises `InputError` if its dialect can't be scored on recorded steps."""
        for agent in self.agents.values():
            if isinstance(agent.dialect, FaraDialect | UiTarsDialect):
                raise InputError(
                    f"Offline Mind2Web can't score the dialect {agent.dialect.name!r}, which needs its own earlier "
                    "replies and two steps to fill a field. Evaluate it on live tasks, or pass --dialect generic."
                )
        return super().describe_arms()

    @contextmanager
    def open_worker(self, stop: threading.Event) -> Iterator[Callable[[PredictionJob], list[Prediction]]]:
        """Yield a function that returns a job's prediction in each of its arms. Jobs are short, so `stop` is unused."""
        ranker = Ranker(self.top_k)
        memories = {arm: agent.create_memory() for arm, agent in self.agents.items()}
        with self.bank.open_search() if self.bank else nullcontext(None) as search:

            @lru_cache(CACHED_SEARCH_COUNT)
            def find_earlier(task: str, url: str, episode_id: str) -> list[Episode]:
                return list(search(Episode(task, url, episode_id), b"")) if search else []

            def run_job(job: PredictionJob) -> list[Prediction]:
                header = Prediction(step=job.step.key, candidates=len(job.step.candidates))
                try:
                    ranked = _rank_step(ranker, job.step)
                except (ValueError, TypeError, AttributeError, SyntaxError) as error:
                    return [header | Prediction(error=f"The step can't be read: {error!r}") for _ in job.arms]
                earlier = find_earlier(ranked.episode.task, ranked.episode.url, ranked.episode.id)
                return [header | _predict_step(self.agents[arm], memories[arm], ranked, earlier) for arm in job.arms]

            yield run_job


def _rank_step(ranker: Ranker, step: StepInput) -> _RankedStep:
    observation, candidate_ids = ranker.rank_candidates(step)
    history = [parse_history_step(text, observation.url) for text in step.history]
    return _RankedStep(Episode(step.task, observation.url, step.task_id, steps=history), observation, candidate_ids)


def _format_operation(decision: Decision) -> str:
    """Return the operation of `decision` as Mind2Web writes it. A click followed by typing there is a TYPE."""
    targets = (None, decision.action.element)
    typing_actions = (action for action in decision.then if action.kind == "type" and action.element in targets)
    action = next(typing_actions, decision.action)
    operation = OPERATIONS.get(action.kind, "CLICK")  # Mind2Web also counts a hover as a click
    return operation if operation == "CLICK" else f"{operation} {action.value or ''}"


def _predict_step(agent: Agent, memory: Memory | None, step: _RankedStep, earlier: Sequence[Episode]) -> Prediction:
    episode, observation, candidate_ids = step
    if not candidate_ids:
        return Prediction()
    actions = choices(observation, list_page(observation, episode.task)).values()
    excluded_actions = [action for action in actions if action.kind not in OPERATIONS]
    instructions = OFFLINE_INSTRUCTIONS if isinstance(agent.dialect, GenericDialect) else None
    situation = Situation(episode.task, observation, episode.steps, excluded_actions, instructions=instructions)
    deliberation = Deliberation(
        agent.policy, memory, episode, situation, earlier, count_memory_tokens=agent.count_memory_tokens
    )
    try:
        attempt = deliberation.choose_attempt()
    except PolicyError as error:
        return Prediction(error=str(error))
    except ModelError, StoreError:
        raise
    except Exception as error:  # noqa: BLE001  (one bad step must not end the run)
        return Prediction(offered=candidate_ids, crashed=repr(error))
    action = attempt.decision.action
    target = observation.element(action.element) or observation.find_element_at(action.point)
    prediction = Prediction(
        offered=candidate_ids,
        element=candidate_ids[target.id] if target else None,
        operation=_format_operation(attempt.decision),
        seconds=round(sum(deliberation.seconds.values()), 3),
        memory_tokens=attempt.memory_tokens,
    )
    if attempt.usage:
        prediction["prompt_tokens"] = attempt.usage.prompt_tokens
        prediction["completion_tokens"] = attempt.usage.completion_tokens
    return prediction
