"""The default policy's dialect: the native one on a ranked cut of the page, with a screenshot only on request."""

from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import unquote_plus, urlsplit

from memonaut.agent.dialects.messages import Message, Part, Screenshot
from memonaut.agent.dialects.native import IMAGE_SIZE, OwnDialect, format_task
from memonaut.agent.dialects.protocol import build_memory_parts
from memonaut.agent.listing import list_page, list_recent
from memonaut.agent.page_items import PageItem
from memonaut.agent.ranking.pruning import prune_situation
from memonaut.agent.types import Situation
from memonaut.checkpoints import RANKER
from memonaut.memory.evidence import normalize_line

if TYPE_CHECKING:
    from torch import Tensor

    from memonaut.agent.ranking.ranker import PageScores

LOOK = "look"  # the reply that asks for the screenshot
URL_CHARACTERS = 60


def _format_location(url: str) -> str:
    """Return the end of the URL's path and query, which often states a list's filter or sort order."""
    parts = urlsplit(url)
    location = f"{parts.path}?{parts.query}" if parts.query else parts.path
    return normalize_line(unquote_plus(location)[-URL_CHARACTERS:])


def score_page(situation: Situation, step_index: int, items: Sequence[PageItem]) -> PageScores:
    """Return the shipped ranker's scores for `items`, the page at `step_index`, which may be the current one."""
    from memonaut.agent.ranking.ranker import load_ranker

    ranker = load_ranker(RANKER)
    history = situation.history
    if step_index < len(history):
        return ranker.score_page(situation.task, history[:step_index], history[step_index].observation, items)
    return ranker.score_page(situation.task, history, situation.observation, items, situation.demonstrations)


class CompactDialect(OwnDialect):
    """The dialect of the shipped policy."""

    name = "memonaut-compact"

    def prepare(self, situation: Situation, scores: PageScores | None = None) -> Situation:
        """Return `situation` cut to its relevant items. `scores` are those of the current page, if already computed."""

        def score_relevance(step_index: int, items: Sequence[PageItem]) -> list[float]:
            if scores and step_index == len(situation.history):
                return scores.relevance
            return score_page(situation, step_index, items).relevance

        return prune_situation(situation, score_relevance)

    def render(self, situation: Situation, latents: Tensor | None = None) -> list[Message]:
        """Return the prompt. It has a screenshot only if `situation` still has one, which `prepare` removes."""
        task = situation.task
        observation = situation.observation
        page = list_page(observation, task).text
        parts: list[Part] = [f"Task: {format_task(task)}\nPage: {_format_location(observation.url)}\n{page}\n"]
        parts.append(list_recent(situation.history, observation, task))
        if observation.screenshot:
            parts.append(Screenshot(observation.screenshot, IMAGE_SIZE))
        parts += build_memory_parts(situation.recalled, None, IMAGE_SIZE)
        if latents is not None:
            parts += ["\nRecalled:", latents]  # the policy was trained on recalled text alone
        return [Message("user", parts)]
