"""Starting an episode before its first step, and concluding it after its last."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from memonaut.agent.episode_state import EpisodeState
from memonaut.agent.loop_context import LoopContext
from memonaut.agent.output_schema import OutputError
from memonaut.agent.planner import Planner
from memonaut.agent.recorder import Recorder
from memonaut.agent.workflows.follower import Follower
from memonaut.agent.workflows.selection import list_demonstrations, select_match
from memonaut.agent.writes.check import WriteCheck
from memonaut.envs.observation import Observation
from memonaut.envs.security.placeholders import check_placeholders
from memonaut.envs.security.secrets import SecretStore
from memonaut.envs.tasks import Task
from memonaut.memory.episodes import Episode, Status, Verification, hash_instructions
from memonaut.memory.modes import DEFAULT_MEMORY_MODE, NO_MEMORY
from memonaut.memory.stated import Statements, list_stated_facts

Search = Callable[[Episode, bytes], Sequence[Episode]]  # by a new episode and its first screenshot


def open_episode(context: LoopContext, task: Task, earlier: Sequence[Episode] | Search | None) -> EpisodeState:
    """Open the first page of `task` in a new browser context, and store an episode without steps.

    `earlier` is as for `Loop.run`. Raises `InputError` if the page can't be opened or the task names an unknown secret.
    """
    if not context.script:  # a recording reports a missing secret at the step that needs it
        check_placeholders(task.instruction, SecretStore(context.env.config.secrets).names)
    write_check = WriteCheck(context.write_settings) if context.write_settings else None
    observation, info = context.env.reset(options={"task": task, "request_reviewer": write_check})
    episode = Episode(info["instruction"], task.url, task_id=task.id or None, final=observation)
    state = _create_state(context, task, episode, observation, earlier)
    if write_check:
        write_check.begin_episode(episode, context.env.secret_store)
        state.write_check = write_check
    return state


def open_follow_up(context: LoopContext, task: Task, previous: EpisodeState) -> EpisodeState:
    """Store an episode without steps for `task`, on the page where the episode `previous` ended."""
    check_placeholders(task.instruction, context.env.secret_store.names)
    observation = context.env.switch_task(task)
    episode = Episode(task.instruction, task.url, final=observation)
    state = _create_state(context, task, episode, observation, None)
    state.previous_episodes = [*previous.previous_episodes, previous.episode]
    state.get_earlier = cache(partial(_add_previous_episodes, state.get_earlier, state.previous_episodes))
    state.write_check = previous.write_check
    if state.write_check:
        state.write_check.begin_follow_up(episode)
    return state


def prepare_episode(context: LoopContext, state: EpisodeState) -> None:
    """Select the workflow of the opened episode `state`, load the stated facts and set the limits."""
    follower = _create_follower(context, state)
    state.planner = Planner(context.script, context.script_source, follower)
    state.max_steps = context.get_step_allowance(state.task, context.policy)
    if follower and context.max_steps is None:
        state.max_steps = max(state.max_steps, len(follower.workflow.steps))
    state.deadline = time.monotonic() + context.max_seconds
    state.statements = Statements(list_stated_facts(context.store), context.env.secret_store, state.episode)
    state.statements.instructions = state.instructions or ""


def conclude_episode(context: LoopContext, state: EpisodeState, status: Status) -> None:
    """Save the episode, whose steps ended with `status`, with its verdict, and set its `output`."""
    episode = state.episode
    refusal = None
    if state.write_check:
        status, refusal = state.write_check.resolve_status(status)
    observations = [*(step.observation for step in episode.steps), episode.final]
    urls = [observation.url for observation in observations if observation]
    answer = episode.answer if status == "answered" else None
    episode.success = state.task.get_final_verdict(context.env, episode.success, answer, urls)
    verification = _verify_episode(context, state, status)
    if verification:
        episode.success = verification.success
        if episode.steps:
            episode.steps[-1] = replace(episode.steps[-1], verification=verification)
    state.recorder.finish_episode(status, refusal)
    if state.output_schema and status == "answered":
        episode.output = state.output
        with suppress(OutputError):  # the final answer has a page's secrets in place of their placeholders
            episode.output = state.output_schema.parse_answer(episode.answer or "")


def _verify_episode(context: LoopContext, state: EpisodeState, status: Status) -> Verification | None:
    """A follow-up is not judged, since it would become a workflow without the tasks that it refers to."""
    if state.episode.success is not None:
        return Verification("checker", state.episode.success)
    if context.judge and status == "answered" and not state.previous_episodes:
        return context.judge.verify_episode(state.episode, state.instructions)
    return None


def _create_state(
    context: LoopContext,
    task: Task,
    episode: Episode,
    observation: Observation,
    earlier: Sequence[Episode] | Search | None,
) -> EpisodeState:
    episode.policy = context.policy.name
    if context.memory:
        episode.memory = context.memory.mode
    else:
        episode.memory = DEFAULT_MEMORY_MODE if context.load_models else NO_MEMORY
    context.latest = episode
    secret_store = context.env.secret_store
    instructions = context.instructions and secret_store.protect_task(context.instructions)
    return EpisodeState(
        task,
        Recorder(context.store, episode, secret_store),
        observation,
        cache(partial(_find_earlier, context, episode, observation, earlier)),
        searches_store=earlier is None,
        instructions=instructions,
    )


def _find_earlier(
    context: LoopContext, episode: Episode, observation: Observation, earlier: Sequence[Episode] | Search | None
) -> Sequence[Episode]:
    if earlier is None:
        earlier = context.bank.search_episodes if context.bank else ()
    if not callable(earlier):
        return earlier
    return () if episode.memory == NO_MEMORY else earlier(episode, observation.screenshot)


def _add_previous_episodes(search: Callable[[], Sequence[Episode]], previous: Sequence[Episode]) -> list[Episode]:
    previous_ids = {episode.id for episode in previous}
    return [*(episode for episode in search() if episode.id not in previous_ids), *previous]


def _create_follower(context: LoopContext, state: EpisodeState) -> Follower | None:
    """Return a follower of the workflow that fits the task, from the whole store or from the given episodes."""
    episode = state.episode
    if not context.workflows or context.script or episode.memory == NO_MEMORY or state.previous_episodes:
        return None
    demonstrations: Iterable[Episode]
    if state.searches_store:
        demonstrations = list_demonstrations(context.store, episode.task, episode.url, episode.task_id)
    else:
        demonstrations = state.get_earlier()
    repeatable = (other for other in demonstrations if _is_repeatable(other, state.instructions))
    match = select_match(episode.task, episode.url, repeatable)
    return Follower(match.workflow, match.substitution, context.env.secret_store.names) if match else None


def _is_repeatable(demonstration: Episode, instructions: str | None) -> bool:
    """A workflow reads neither instructions nor a tool's result, so it needs the same instructions and no tool."""
    instructions_hash = hash_instructions(instructions)
    for step in demonstration.steps:
        if step.action.kind == "call_tool":
            return False
    return any(step.instructions_hash == instructions_hash for step in demonstration.steps[:1])
