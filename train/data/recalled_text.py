"""Giving an example the recalled text that a memory could supply: useful, useless or misleading."""

import random
import re
from collections.abc import Callable
from dataclasses import replace

from memonaut.agent.listing import list_page, list_recent
from memonaut.envs.actions import Action
from memonaut.envs.task_metadata import TRAILS, parse_task_id
from memonaut.memory.baselines import ReplayMemory, TextMemory
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.evidence import RECENT_STEPS, format_action_line, format_step_text, get_action_key, normalize_line
from memonaut.memory.interface import Recollection
from memonaut.train.data.examples import Example

TOKEN_BUDGETS = (32, 48, 48, 80, 128, 256)
MAX_EARLIER = 4
EXCERPT_WORDS = (3, 9)
WITHHOLDING_RATE = 0.08  # of the examples that need a recalled value
MISLEADING_RATE = 0.4  # of the excerpts from other episodes


def replace_with_give_up(step: Step) -> Step:
    """Return the step that is correct when its value is unavailable: name what is missing instead of inventing it."""
    target = step.observation.element(step.action.element)
    return replace(step, action=Action("give_up", value=f"missing: {target.name if target else 'the answer'}"))


def _cut_excerpt(text: str, start: int, rng: random.Random) -> tuple[str, ...]:
    """Return a few words of `text` around `start`, as a memory with a small budget would."""
    first_line, _, rest = text[start:].partition("\n")
    lead = text[:start].rpartition("\n")[2].split()[-2:] if rng.random() < 0.25 else []
    following = " ".join(rest.partition("\n")[0].split()[: rng.randint(*EXCERPT_WORDS) // 2])
    lines = [" ".join([*lead, first_line.strip()]), following]
    prefix = rng.choice(["- ", " "])
    return tuple(prefix + line for line in lines if line)


def _find_working_excerpt(example: Example, rng: random.Random) -> tuple[str, ...]:
    """Return an excerpt of this episode's expired steps: at the needed value if there is one, else anywhere."""
    text = "".join(format_step_text(example.history, index) for index in range(len(example.history))[:-RECENT_STEPS])
    last_value = example.history[-1].action.value or get_action_key(example.history[-1])[1]
    for words in filter(None, [example.words if example.recalled else "", last_value]):
        if match := re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text):
            return _cut_excerpt(text, match.start(), rng)
    return _cut_excerpt(text, rng.choice([match.end() for match in re.finditer(" ", text)]), rng)


def _find_route_excerpt(example: Example, is_required: bool, rng: random.Random) -> tuple[str, ...]:
    """Return an excerpt at an earlier episode's action: this very one, or another one that the page offers."""
    episodes = example.earlier if len(example.earlier) < 40 else rng.sample(list(example.earlier), 40)
    names = {normalize_line(element.name) for element in example.step.observation.all_elements} - {""}
    offered = [(e, index) for e in episodes for index, step in enumerate(e.steps) if get_action_key(step)[1] in names]
    offered = [(e, index) for e, index in offered if e.steps[index].action.kind == "click"]
    same = [(e, index) for e, index in offered if get_action_key(e.steps[index]) == get_action_key(example.step)]
    candidates = same if same and (is_required or rng.random() > MISLEADING_RATE) else offered
    if not candidates:
        return ()
    episode, index = rng.choice(candidates)
    following = format_step_text(episode.steps, index + 1) if index + 1 < len(episode.steps) else ""
    return tuple(
        line.removeprefix("-")
        for line in _cut_excerpt(f"{format_action_line(episode.steps[index])}\n{following}", 0, rng)
    )


def _recall_lines(example: Example, count_tokens: Callable[[str], int], rng: random.Random) -> tuple[str, ...]:
    """Return what the text baselines recall, from a few earlier episodes of which one may share the template."""
    earlier = list(example.earlier)
    if len(earlier) > MAX_EARLIER:
        template = example.metadata.template
        siblings = [episode for episode in earlier if parse_task_id(episode.task_id).template == template]
        earlier = rng.sample(earlier, rng.randint(1, 2)) + rng.sample(siblings, min(len(siblings), rng.randint(0, 1)))
    budget = rng.choice(TOKEN_BUDGETS)
    memory = ReplayMemory(budget, count_tokens) if rng.random() < 0.05 else TextMemory(budget, count_tokens)
    episode = Episode(example.task, "", steps=list(example.history))
    return memory.recall(episode, example.step.observation, earlier).lines


def add_recalled_text(
    example: Example, pruned: Example, count_tokens: Callable[[str], int], rng: random.Random
) -> Example:
    """Return `pruned` with text recalled from the whole `example`. Without a needed value, its action is to give up."""
    observation = pruned.step.observation
    is_click = example.step.action.kind == "click"
    has_expired = len(example.history) > RECENT_STEPS
    if is_click:
        # No other source hides its routes.
        is_required = bool(example.recalled) and example.metadata.source == TRAILS
    else:
        prompt = [pruned.task, list_page(observation, pruned.task).text, list_recent(pruned.history, observation, "")]
        prompt += [option for element in observation.elements for option in element.options]
        is_required = example.words not in ("done", "") and example.words.casefold() not in " ".join(prompt).casefold()
        earlier_text = (format_step_text(example.history, index) for index in range(len(example.history)))
        is_required = is_required and any(example.words in text for text in earlier_text)
    if is_required and not is_click and rng.random() < WITHHOLDING_RATE:
        lines = _recall_lines(example, count_tokens, rng) if rng.random() < 0.5 else ()
        lines = tuple(line for line in lines if example.words not in line)
        return replace(pruned, step=replace_with_give_up(pruned.step), memory=Recollection(lines=lines))
    if not (is_required or ((has_expired or example.earlier) and rng.random() < 0.4)):
        return pruned
    lines = _recall_lines(example, count_tokens, rng) if rng.random() < 0.5 else ()
    if lines and (not is_required or example.words in "\n".join(lines)):
        return replace(pruned, memory=Recollection(lines=lines))
    if is_required and not is_click:
        text = "".join(format_step_text(example.history, index) for index in range(len(example.history)))
        whole_words = re.search(rf"(?<!\w){re.escape(example.words)}(?!\w)", text)
        lines = _cut_excerpt(text, whole_words.start() if whole_words else text.index(example.words), rng)
    elif example.earlier and (is_required or not has_expired or rng.random() < 0.7):
        lines = _find_route_excerpt(example, is_required, rng)
    elif has_expired:
        lines = _find_working_excerpt(example, rng)
    return replace(pruned, memory=Recollection(lines=lines))
