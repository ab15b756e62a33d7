"""Deciding a recorded step again, without some evidence or in another memory mode. No browser is needed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from memonaut.agent.agent import Agent
from memonaut.agent.deliberation import Deliberation
from memonaut.agent.listing import write_action
from memonaut.agent.loop_detection import LoopDetector
from memonaut.agent.recorder import resolve_point
from memonaut.agent.types import Decision, Situation
from memonaut.core.errors import InputError
from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Episode, Source, Step
from memonaut.memory.evidence import list_expired_chunks
from memonaut.memory.full import FullMemory
from memonaut.memory.interface import Memory
from memonaut.memory.modes import MEMORY_MODES
from memonaut.memory.retrieval.bank import Bank, has_visited_site
from memonaut.memory.stated import Statements, list_stated_facts
from memonaut.memory.storage.store import Store

Block = tuple[str, int]  # a source's `episode` and `first_step`


@dataclass(frozen=True)
class WhatIf:
    """A step's new decision.

    Attributes:
        text: Its action, as text.
        changed: Whether that differs from the recorded action.
        sources: What memory offered.
        same_policy: Whether the policy is the one that was recorded.
        recalled_lines: The text that memory gave the policy.
    """

    decision: Decision
    text: str
    changed: bool
    sources: tuple[Source, ...]
    same_policy: bool
    recalled_lines: tuple[str, ...]


def _load_earlier_episodes(store: Store, bank: Bank, episode: Episode) -> list[Episode]:
    """Return the episodes that `episode` could recall: the recorded candidates, or else what the bank had then."""
    if episode.memory in MEMORY_MODES and MEMORY_MODES[episode.memory].records_candidates:
        offered_ids = dict.fromkeys(source.episode for step in episode.steps for source in step.recalled)
        episodes = [
            store.load(other_id) for other_id in offered_ids if other_id != episode.id and store.has_episode(other_id)
        ]
        return sorted(episodes, key=lambda other: other.started)
    older_ids = {header.id for header in store.headers() if header.started < episode.started}
    screenshot = episode.steps[0].observation.screenshot
    return bank.search_episodes(episode, screenshot, episode_filter=lambda other_id, _: other_id in older_ids)


def _list_excluded_steps(episode: Episode, step_index: int, excluded: Collection[Block]) -> set[int]:
    """Return the indexes of the steps of `episode` that the `excluded` sources cover."""
    sources = [source for source in episode.steps[step_index].recalled if source.episode == episode.id]
    spans = [range(source.first_step, source.last_step + 1) for source in sources]
    indexes: set[int] = set()
    for first_step in (first_step for episode_id, first_step in excluded if episode_id == episode.id):
        if not 0 <= first_step <= step_index:
            raise InputError(f"without must name steps from 0 to {step_index}, got {first_step}.")
        matches = [span for span in spans if span.start == first_step]
        matches = matches or [span for span in list_expired_chunks(step_index) if span.start == first_step]
        indexes.update([first_step], *matches)
    return indexes - {step_index}


def _list_empty_blocks(
    episode: Episode, step_index: int, excluded: Collection[Block], excluded_indexes: set[int]
) -> set[Block]:
    """Return the `excluded` blocks, without a chunk that only starts at an excluded step and has other steps left."""
    partial_chunks = [span for span in list_expired_chunks(step_index) if not excluded_indexes.issuperset(span)]
    return {(episode_id, first_step) for episode_id, first_step in excluded} - {
        (episode.id, span.start) for span in partial_chunks
    }


def _remove_page_text(step: Step) -> Step:
    """Return `step` with its action and its controls' labels, which a prompt's list of past actions needs."""
    elements = tuple(replace(element, value="") for element in step.observation.all_elements)
    return replace(step, observation=Observation(step.observation.url, elements=elements))


def _remove_evidence(step: Step) -> Step:
    return Step(Observation(step.observation.url), Action("wait"))


def _switch_off_blocks(memory: Memory | None, excluded: Collection[Block]) -> None:
    """Keep the gate from admitting the `excluded` blocks, which would only be filler."""
    latent_memory = memory.latent if isinstance(memory, FullMemory) else memory
    if latent_memory is not None and hasattr(latent_memory, "switched_off"):
        latent_memory.switched_off = set(excluded)


def _list_ineffective_actions(steps: Sequence[Step]) -> list[Action]:
    """Return the actions that had already proved ineffective on the page of the last of `steps`."""
    loop_detector = LoopDetector()
    for step, next_step in pairwise(steps):
        loop_detector.record_step(step.observation, step.action, next_step.observation)
    return loop_detector.ineffective_actions


def what_if(
    store: Store,
    episode_id: str,
    step: int,
    agent: Agent | None = None,
    *,
    memory: str | None = None,
    without: Collection[Block] = (),
) -> WhatIf:
    """Return what `agent` decides at the index `step` of a stored episode. The record does not change.

    `memory` is the mode, by default the recorded one. `without` names sources, whose evidence is removed for every
    kind of recall: the steps that a source covers, or the whole of an earlier episode. Raises `InputError` for an
    unknown episode, step or mode.
    """
    episode = store.load(episode_id)
    if not 0 <= step < len(episode.steps):
        raise InputError(f"Episode {episode_id} has no step {step}. It has {len(episode.steps)}, counted from 0.")
    agent = (agent or Agent()).with_memory(memory or episode.memory)
    observation = episode.steps[step].observation
    history = episode.steps[:step]
    recallable_steps = episode.steps[:step]
    excluded_indexes = _list_excluded_steps(episode, step, without)
    for index in excluded_indexes:
        history[index] = _remove_page_text(history[index])
        recallable_steps[index] = _remove_evidence(recallable_steps[index])
    past = replace(episode, steps=recallable_steps, status="running", answer=None, success=None, final=None)
    situation = Situation(episode.task, observation, history, _list_ineffective_actions(episode.steps[: step + 1]))
    statements = Statements([fact for fact in list_stated_facts(store) if fact.time <= episode.started])
    excluded_ids = {other_id for other_id, _ in without}
    with Bank(store) as bank:
        step_memory = agent.create_memory(bank)
        _switch_off_blocks(step_memory, _list_empty_blocks(episode, step, without, excluded_indexes))
        earlier = _load_earlier_episodes(store, bank, episode)
        earlier = [
            other for other in earlier if other.id not in excluded_ids and has_visited_site(other, observation.url)
        ]
        deliberation = Deliberation(agent.policy, step_memory, past, situation, earlier, statements)
        attempt = deliberation.choose_attempt()
        if agent.requires_sources:
            attempt = deliberation.apply_source_check(attempt)
    action_text = write_action(attempt.decision.action, observation)
    return WhatIf(
        decision=attempt.decision,
        text=action_text,
        changed=resolve_point(Step(observation, attempt.decision.action)).action != episode.steps[step].action,
        sources=attempt.sources,
        same_policy=agent.policy.name == episode.policy,
        recalled_lines=attempt.given.lines if attempt.given else (),
    )
