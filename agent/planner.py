"""Decisions that need no model call: a script's, a workflow's, or the remaining actions of a policy's last reply."""

from collections.abc import Callable
from dataclasses import dataclass

from memonaut.agent.types import Decision
from memonaut.agent.workflows.follower import Follower
from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Decider, Episode

# Returns the next decision for the running episode and its current page, or None to leave the step to the policy.
type Script = Callable[[Episode, Observation], Decision | None]


@dataclass(frozen=True)
class PlannedDecision:
    """A decision that is known before any policy is asked.

    Attributes:
        workflow_id: The id of the episode that is being repeated, if there is one.
        evidence: The episode that a workflow's values are checked against, in place of the recalled episodes.
    """

    decision: Decision
    decider: Decider
    workflow_id: str | None = None
    evidence: Episode | None = None


@dataclass
class Planner:
    """Proposes one episode's decisions that need no model call. `script_source` is the id that `script` repeats."""

    script: Script | None = None
    script_source: str | None = None
    follower: Follower | None = None
    _queued: PlannedDecision | None = None

    def propose_decision(self, episode: Episode, observation: Observation) -> PlannedDecision | None:
        """Return the next decision for `observation`, or None if a policy has to decide. Call it once per step."""
        if self.script and (decision := self.script(episode, observation)):
            return PlannedDecision(decision, "script", self.script_source)
        if self.follower and (action := self.follower.propose_action(observation)):
            demonstration = self.follower.workflow.episode
            return PlannedDecision(Decision(action), "workflow", demonstration.id, demonstration)
        return self._queued

    def queue_remaining_actions(self, decision: Decision, decider: Decider, has_failed: bool) -> None:
        """Queue the actions in `decision.then` for the next steps, or drop them if its action `has_failed`."""
        if has_failed or not decision.then:
            self._queued = None
            return
        self._queued = PlannedDecision(Decision(decision.then[0], then=decision.then[1:]), decider)
