"""Carrying out a decision, in the browser or through one of the user's tools."""

from dataclasses import dataclass, replace

from memonaut.agent.episode_state import EpisodeState
from memonaut.agent.tools import Toolbox
from memonaut.core.errors import ActionError
from memonaut.envs.actions import FINAL_KINDS, Action
from memonaut.envs.env import BrowserEnv
from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Episode, Status


@dataclass(frozen=True)
class ActionResult:
    """What an action led to.

    Attributes:
        observation: The page afterwards. Its `error` says why the action failed, if it did.
        status: Set if the action ended the episode.
        text: What an action returned that doesn't act on the page, such as a tool call.
    """

    observation: Observation
    status: Status | None = None
    text: str | None = None


def run_browser_action(env: BrowserEnv, action: Action, episode: Episode) -> ActionResult:
    """Run `action` in `env`. Sets the checker's verdict on `episode`, and its answer if the action is final."""
    observation, _, is_terminated, _, info = env.step(action)
    episode.success = info["success"]
    if action.kind in FINAL_KINDS:
        episode.answer = info["action"].value
        return ActionResult(observation, "answered" if action.kind == "answer" else "gave_up")
    return ActionResult(observation, "finished" if is_terminated else None)


def run_tool_action(toolbox: Toolbox, action: Action, state: EpisodeState, env: BrowserEnv) -> ActionResult:
    """Run the `call_tool` `action`, and observe the page again. A failed call leaves the observation of `state`."""
    try:
        text = env.secret_store.redact_text(toolbox.call_tool(action.value or ""))
    except ActionError as error:
        return ActionResult(replace(state.observation, error=env.secret_store.redact_text(str(error)), downloads=()))
    return ActionResult(env.observe(), text=text)
