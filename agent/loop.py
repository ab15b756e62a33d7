"""The agent loop: observe, recall, decide, check, act, record. Start reading at `Loop.run_step`."""

import time
from collections.abc import Sequence
from dataclasses import replace

from memonaut.agent.acting import ActionResult, run_browser_action, run_tool_action
from memonaut.agent.attempt import Attempt
from memonaut.agent.deciding import decide_step
from memonaut.agent.deliberation import Deliberation, measure_phase
from memonaut.agent.episode_state import EpisodeState
from memonaut.agent.flat_output import list_flat_fields
from memonaut.agent.lifecycle import Search, conclude_episode, open_episode, open_follow_up, prepare_episode
from memonaut.agent.loop_context import LoopContext
from memonaut.agent.memory_actions import run_memory_action
from memonaut.agent.output_schema import OutputError, OutputSchema
from memonaut.agent.planner import PlannedDecision
from memonaut.agent.takeover import offer_takeover
from memonaut.agent.task_input import create_task
from memonaut.agent.types import Situation
from memonaut.core.errors import BrowserError, InputError, PolicyError, StepTimeoutError
from memonaut.envs.actions import MEMORY_KINDS, Action
from memonaut.envs.tasks import Task
from memonaut.memory.ageing import enforce_budget
from memonaut.memory.episodes import Episode, Status, Step, hash_instructions
from memonaut.memory.retrieval.bank import has_visited_site

REFUSED_ERROR = "The user refused this action."
UNFINISHED_ERROR = "The action did not finish."


class Loop(LoopContext):
    """Runs tasks one at a time in the browser `env`, and records them in `store`. `LoopContext` has its fields."""

    _state: EpisodeState | None = None  # of the last episode

    def run(
        self, task: Task, earlier: Sequence[Episode] | Search | None = None, *, output_schema: object = None
    ) -> Episode:
        """Do `task` and return its episode, which is in the store from its first page on, however it ends.

        `earlier` is the episodes to recall, or a search for them. None searches the bank. `output_schema` is as for
        `Agent.run`. Raises `InputError` for an unusable schema, or if the first page can't be opened.
        """
        schema = self._parse_schema(output_schema)
        self._state = None
        return self._run_episode(open_episode(self, task, earlier), schema)

    def follow_up(self, task: str, *, output_schema: object = None) -> Episode:
        """Do `task` on the page where the last episode ended, and return it as a new episode.

        The policy is told the earlier tasks and their answers. Raises `InputError` if no task has run.
        """
        if self._state is None:
            raise InputError(f"The follow-up {task!r} has no page to continue on. Run a task in this session first.")
        schema = self._parse_schema(output_schema)
        validated_task = create_task(task, self._state.task.url)
        return self._run_episode(open_follow_up(self, validated_task, self._state), schema)

    def run_step(self, state: EpisodeState) -> Status | None:
        """Take one step of the running episode `state`. Return the status if that ends it, and otherwise None."""
        seconds = {"recall": 0.0, "decide": 0.0}
        situation = self._observe(state)
        with measure_phase(seconds, "decide"):
            planned = state.planner.propose_decision(state.episode, state.observation)
        deliberation = self._recall(state, situation, planned, seconds)
        attempt = decide_step(self, state, deliberation, planned)
        attempt = self._check(state, deliberation, attempt)
        step = attempt.create_step(state.observation, seconds)
        self.raise_if_stopped()  # deciding can take long, and a cancelled run must not act
        try:
            with measure_phase(seconds, "act"):
                result = self._act(state, step, attempt.decision.error)
        except BaseException as error:
            state.recorder.add_step(replace(step, error=UNFINISHED_ERROR, writes=state.take_writes()), None)
            if isinstance(error, StepTimeoutError):
                return "timeout"
            raise
        return self._record(state, step, attempt, result)

    def _observe(self, state: EpisodeState) -> Situation:
        """Return what a policy is told about the current page and the episode so far."""
        return Situation(
            state.episode.task,
            state.observation,
            state.episode.steps,
            state.loop_detector.ineffective_actions,
            deadline=state.deadline,
            steps_left=state.steps_left,
            instructions=state.instructions,
            tools=self.toolbox.specs,
            output_schema=state.output_schema.json_schema if state.output_schema else None,
            previous_episodes=state.previous_episodes,
        )

    def _recall(
        self, state: EpisodeState, situation: Situation, planned: PlannedDecision | None, seconds: dict[str, float]
    ) -> Deliberation:
        """Return the step's deliberation, with the episodes that it may use. A workflow's step loads no model."""
        if planned and planned.evidence:
            earlier = [planned.evidence]
        else:
            self.ensure_models(state.episode)
            with measure_phase(seconds, "recall"):  # only this site's episodes, so that a link can't leak another's
                earlier = [
                    episode for episode in state.get_earlier() if has_visited_site(episode, state.observation.url)
                ]
        return Deliberation(
            self.policy,
            self.memory,
            state.episode,
            situation,
            earlier,
            state.statements,
            self.count_memory_tokens,
            seconds,
        )

    def _check(self, state: EpisodeState, deliberation: Deliberation, attempt: Attempt) -> Attempt:
        """Return `attempt`, or what replaces it if a value lacks a source or an answer violates the output schema."""
        if attempt.decider != "script":  # a script's values are the user's own
            attempt = deliberation.apply_source_check(attempt, allow_invented=not self.requires_sources)
        decision = attempt.decision
        if state.output_schema and decision.action.kind == "answer":
            try:
                state.output = state.output_schema.parse_answer(decision.action.value or "")
            except OutputError as error:
                return replace(attempt, decision=replace(decision, error=str(error)), claims=())
        return attempt

    def _act(self, state: EpisodeState, step: Step, decision_error: str | None) -> ActionResult:
        """Run the step's action, unless the decision is invalid or `approve` refuses it. Writes are checked as sent."""
        action = step.action
        if state.write_check:
            state.write_check.begin_step(step, self.store)
        if decision_error:
            return ActionResult(self.env.reject_action(action, decision_error))
        if self.approve and not self.approve(action, state.observation):
            return ActionResult(self.env.reject_action(action, REFUSED_ERROR))
        if action.kind in MEMORY_KINDS:
            return run_memory_action(action, state, self.env, self.store)
        if action.kind == "call_tool":
            return run_tool_action(self.toolbox, action, state, self.env)
        self.env.deadline = state.deadline
        return run_browser_action(self.env, action, state.episode)

    def _record(self, state: EpisodeState, step: Step, attempt: Attempt, result: ActionResult) -> Status | None:
        """Store `step`, advance `state` to the result's page, and return the status if the episode has ended."""
        observation = result.observation
        completed_step = replace(
            step,
            error=observation.error,
            result=result.text,
            writes=state.take_writes(),
            recalled=(*step.recalled, *state.recalled_sources.values()),
            instructions_hash=hash_instructions(state.instructions),
        )
        state.recorder.add_step(completed_step, observation)
        if self.on_step:
            self.on_step(state.episode)
        return result.status or self._advance_state(state, step.action, attempt, result)

    def _advance_state(
        self, state: EpisodeState, action: Action, attempt: Attempt, result: ActionResult
    ) -> Status | None:
        """Move `state` past `action`. Return the status if the episode can't continue, even with the fallback."""
        observation = result.observation
        redacted_action = self.env.secret_store.redact_action(action, state.observation)  # a prompt may list it
        is_stuck = state.loop_detector.record_step(state.observation, redacted_action, observation)
        state.planner.queue_remaining_actions(attempt.decision, attempt.decider, has_failed=bool(observation.error))
        state.observation = observation
        if self.fallback and attempt.decider == "policy":
            return None  # the next step hands over
        if state.write_check and state.write_check.must_stop:
            return "needs_approval"
        return "stuck" if is_stuck else None

    def _run_episode(self, state: EpisodeState, output_schema: OutputSchema | None) -> Episode:
        state.output_schema = output_schema
        self._state = state
        try:
            prepare_episode(self, state)
            status = self._run_steps(state)
            while offer_takeover(self, state, status):
                status = self._run_steps(state)
            conclude_episode(self, state, status)
        except (BrowserError, PolicyError) as error:
            state.recorder.finish_episode("error", str(error))
        except BaseException as error:
            state.recorder.finish_after_exception(error)
            raise
        if self.ages_store:
            enforce_budget(self.store)
        return state.episode

    def _run_steps(self, state: EpisodeState) -> Status:
        while state.steps_left > 0:
            self.raise_if_stopped()
            if time.monotonic() > state.deadline:
                return "timeout"
            if status := self.run_step(state):
                return status
        return "max_steps"

    def _parse_schema(self, output_schema: object) -> OutputSchema | None:
        if output_schema is None:
            return None
        schema = output_schema if isinstance(output_schema, OutputSchema) else OutputSchema(output_schema)
        if self.needs_flat_output:
            list_flat_fields(schema.json_schema)
        return schema
