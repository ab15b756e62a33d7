"""An episode and its steps as the viewer's data. The viewer shows each string in it as text, never as HTML."""

from dataclasses import dataclass, field, replace

from memonaut.agent.listing import write_action
from memonaut.envs.observation import Box
from memonaut.eval.diagnosis.summary import Diagnosis
from memonaut.eval.replay.images import get_stored_path
from memonaut.eval.replay.locations import get_target_box
from memonaut.eval.replay.prompts import PromptMessage, rebuild_prompt
from memonaut.eval.replay.repository import StoredEpisode
from memonaut.eval.replay.source_views import ClaimView, SourceResolver, SourceView
from memonaut.memory.episodes import Decider, Episode, PromptMemory, Step
from memonaut.memory.facts.extraction import list_observations
from memonaut.memory.writes import Write

type BlockKey = tuple[str, int]  # a source's episode id and first step


@dataclass(frozen=True)
class FrameView:
    """A page in the filmstrip. The last one is where the last step led, and has no `action`.

    Attributes:
        image: The screenshot's path, as `images.read_image` takes it.
        size: The screenshot's original size, if it is now a thumbnail.
        tags: The keys of the filmstrip's legend that apply to the step.
        scores: For each candidate, its index in the episode's `blocks`, its score, and whether it was admitted.
    """

    image: str | None
    size: tuple[int, int] | None
    url: str
    title: str
    action: str | None = None
    error: str | None = None
    target: Box | None = None
    probability: float | None = None
    tags: list[str] = field(default_factory=list)
    scores: list[tuple[int, float, bool]] = field(default_factory=list)


@dataclass(frozen=True)
class EpisodeView:
    """An episode's header, frames and diagnosis. `blocks` are the heat map's rows: latent blocks if `is_gated`."""

    id: str
    task: str
    started: str
    policy: str
    memory: str
    status: str
    answer: str | None
    step_count: int
    frames: list[FrameView]
    blocks: list[BlockKey]
    is_gated: bool
    diagnosis: Diagnosis


@dataclass(frozen=True)
class StepView:
    """What the viewer loads when a step is selected.

    Attributes:
        workflow_id: The episode that the step follows, which the viewer can open if `is_workflow_linked`.
        lacks_recalled_text: Whether the step was recorded without the text that memory added to the prompt.
    """

    decider: Decider | None
    workflow_id: str | None
    is_workflow_linked: bool
    requested_screenshot: bool
    alternatives: tuple[tuple[str, float], ...]
    seconds: dict[str, float]
    reply: str | None
    result: str | None
    writes: tuple[Write, ...]
    claims: list[ClaimView]
    prompt: list[PromptMessage]
    lacks_recalled_text: bool
    memory_tokens: int
    facts: tuple[str, ...]
    recalled_lines: tuple[str, ...]
    sources: list[SourceView]


def _get_decider(step: Step) -> Decider | None:
    return step.decider or ("workflow" if step.workflow else None)


def _list_tags(step: Step) -> list[str]:
    verdicts = {write.verdict for write in step.writes}
    conditions = {
        "failed": step.error is not None and "refused" not in verdicts,
        "refused": "refused" in verdicts,
        "approved": "approved" in verdicts,
        "sent": "requested" in verdicts,
        "unsourced": any(claim.source is None for claim in step.claims),
        "workflow": _get_decider(step) == "workflow",
        "fallback": step.decider == "fallback",
        "recalled": any(source.admitted for source in step.recalled),
    }
    return [tag for tag, applies in conditions.items() if applies]


def build_episode_view(stored: StoredEpisode, diagnosis: Diagnosis) -> EpisodeView:
    """Return the view of the episode `stored`, with its `diagnosis`."""
    episode = stored.episode
    is_gated = any(source.attention for step in episode.steps for source in step.recalled)
    block_indexes: dict[BlockKey, int] = {}
    frames = [
        FrameView(get_stored_path(stored, index), observation.full_size, observation.url, observation.title)
        for index, observation in enumerate(list_observations(episode))
    ]
    for index, step in enumerate(episode.steps):
        scores = []
        for source in step.recalled:
            if source.attention or not is_gated:
                block_index = block_indexes.setdefault((source.episode, source.first_step), len(block_indexes))
                scores.append((block_index, source.score, source.admitted))
        frames[index] = replace(
            frames[index],
            action=write_action(step.action, step.observation),
            error=step.error,
            target=get_target_box(step),
            probability=step.probability,
            tags=_list_tags(step),
            scores=scores,
        )
    return EpisodeView(
        id=episode.id,
        task=episode.task,
        started=episode.started,
        policy=episode.policy,
        memory=episode.memory,
        status=episode.status,
        answer=episode.answer,
        step_count=len(episode.steps),
        frames=frames,
        blocks=list(block_indexes),
        is_gated=is_gated,
        diagnosis=diagnosis,
    )


def build_step_view(episode: Episode, step_index: int, resolver: SourceResolver) -> StepView:
    """Return the view of the step of `episode` at `step_index`. `resolver` looks up its sources."""
    step = episode.steps[step_index]
    memory = step.given or PromptMemory()
    return StepView(
        decider=_get_decider(step),
        workflow_id=step.workflow,
        is_workflow_linked=step.workflow is not None and resolver.can_open(step.workflow),
        requested_screenshot=step.requested_screenshot,
        alternatives=step.alternatives,
        seconds=step.seconds,
        reply=step.reply,
        result=step.result,
        writes=step.writes,
        claims=[resolver.resolve_claim(claim, episode.id) for claim in step.claims],
        prompt=rebuild_prompt(episode, step_index, resolver.load_episodes(memory.demonstrations)),
        lacks_recalled_text=step.given is None and any(source.admitted for source in step.recalled),
        memory_tokens=step.memory_tokens,
        facts=memory.facts,
        recalled_lines=memory.lines,
        sources=resolver.resolve_sources(step.recalled, memory.lines),
    )
