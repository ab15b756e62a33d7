"""Findings that the runtime's own records give: errors, loops, refused writes, probabilities and the ending."""

from collections import Counter
from collections.abc import Iterator

from memonaut.agent.listing import write_action
from memonaut.eval.diagnosis.findings import DECISIVE, FAINT, MODERATE, STRONG, WEAK, Finding
from memonaut.memory.episodes import Episode
from memonaut.memory.facts.extraction import list_observations

LOW_PROBABILITY = 0.5
MIN_LOOP_REPEATS = 3
SEARCHING_KINDS = ("scroll", "wait", "find", "hover")  # they change neither a form nor the application's data


def find_action_errors(episode: Episode) -> Iterator[Finding]:
    """Yield each failed action. One that the episode later repeats with success counts for little."""
    actions = [write_action(step.action, step.observation) for step in episode.steps]
    last_success_indexes = {actions[index]: index for index, step in enumerate(episode.steps) if not step.error}
    for index, step in enumerate(episode.steps):
        if step.error and all(write.was_sent for write in step.writes):
            was_repaired = last_success_indexes.get(actions[index], -1) > index
            yield Finding(
                index, "action_error", f"The action failed: {step.error}", FAINT if was_repaired else MODERATE
            )


def find_refused_writes(episode: Episode) -> Iterator[Finding]:
    """Yield each write that the write check did not send."""
    weight = DECISIVE if episode.status == "needs_approval" else MODERATE
    for index, step in enumerate(episode.steps):
        for write in step.writes:
            if not write.was_sent:
                yield Finding(index, "refused_write", f"A write was refused. {write.reason}".strip(), weight)


def find_loop(episode: Episode) -> Iterator[Finding]:
    """Yield the first step of the action that was repeated most often on an unchanged page."""
    keys = [
        (step.observation.url, step.observation.text, write_action(step.action, step.observation))
        for step in episode.steps
    ]
    counts = Counter(key for key, step in zip(keys, episode.steps, strict=True) if step.action.kind != "wait")
    is_stuck = episode.status == "stuck"
    for key, repeat_count in counts.most_common(1):
        if repeat_count >= MIN_LOOP_REPEATS:
            reason = f"This action is taken {repeat_count} times on the same page."
            yield Finding(keys.index(key), "loop", reason, STRONG if is_stuck else MODERATE)
        elif is_stuck:
            yield Finding(len(keys) - 1, "loop", "The last actions changed nothing on the page.", MODERATE)


def find_low_probabilities(episode: Episode) -> Iterator[Finding]:
    """Yield each action whose probability is below LOW_PROBABILITY. A lower one weighs more."""
    for index, step in enumerate(episode.steps):
        if step.probability is not None and step.probability < LOW_PROBABILITY:
            reason = f"The policy gave this action a probability of only {step.probability:.0%}."
            yield Finding(index, "low_probability", reason, FAINT + WEAK * (1 - step.probability / LOW_PROBABILITY))


def _find_dead_end(episode: Episode) -> Iterator[Finding]:
    """Yield the last action before the episode only searched the page and gave up."""
    indexes = [index for index, step in enumerate(episode.steps[:-1]) if step.action.kind not in SEARCHING_KINDS]
    if indexes and episode.steps[indexes[-1]].action.kind not in ("type", "select"):
        pages = list_observations(episode)
        has_navigated = pages[indexes[-1]].url != pages[indexes[-1] + 1].url
        effect = "It leads to the page on which" if has_navigated else "It is the last action before"
        yield Finding(indexes[-1], "wrong_target", f"{effect} the run gave up.", WEAK)


def find_ending(episode: Episode) -> Iterator[Finding]:
    """Yield what the way in which a failed episode ended says about its last steps."""
    if not episode.steps:
        return
    last_index = len(episode.steps) - 1
    if episode.status == "gave_up":
        yield from _find_dead_end(episode)
        yield Finding(last_index, "gave_up", "The run gave up here.", FAINT)
    elif episode.status in ("max_steps", "timeout"):
        limit = "step" if episode.status == "max_steps" else "time"
        yield Finding(last_index, "limit", f"The run reached its {limit} limit here.", FAINT)
    elif episode.status == "error":
        yield Finding(last_index, "error", "The run ended with an error after this step.", DECISIVE)
    elif episode.status == "answered" and episode.steps[-1].claims:
        yield Finding(last_index, "wrong_answer", "The run gave this answer, and failed.", WEAK)
    elif episode.status in ("answered", "finished"):
        yield Finding(last_index, "unknown", "The run ended here, and failed.", FAINT)
