"""Needles: questions whose answers are in a long history of pages from Python's documentation."""

import tomllib
from collections.abc import Callable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from tokenizers import Tokenizer
from tqdm import tqdm

from memonaut.agent.model.backbone import DEFAULT_MODEL
from memonaut.core.errors import InputError
from memonaut.core.hub import locate_model
from memonaut.envs.actions import Action
from memonaut.envs.env import BrowserEnv
from memonaut.envs.http_server import serve_directory
from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Step

HISTORY_TOKENS = 32_000
MAX_VIEWPORTS_PER_PAGE = 4
CATEGORIES = ("alike", "reworded")  # whether a question shares the wording of its answer's passage
SCROLL_DOWN = Action("scroll", value="down")
TokenCounter = Callable[[str], int]


class Needle(NamedTuple):
    """A question, and the `text` that a recalled line must contain."""

    category: str
    question: str
    text: str


class NeedleSet(NamedTuple):
    """The names of library pages, and the needles that they contain."""

    pages: list[str]
    needles: list[Needle]


def load_needle_set(split: str) -> NeedleSet:
    """Return the table `split` of needles.toml."""
    table = tomllib.loads((files(__package__) / "needles.toml").read_text("utf-8"))[split]
    needles = [
        Needle(category, question, text) for category in CATEGORIES for question, text in table[category].items()
    ]
    return NeedleSet(table["pages"].split(), needles)


def create_token_counter() -> TokenCounter:
    """Return a function that counts a text's tokens with the default model's tokenizer."""
    tokenizer = Tokenizer.from_file(str(locate_model(DEFAULT_MODEL)[0] / "tokenizer.json"))
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids)


def _scroll_through_page(env: BrowserEnv, url: str) -> Iterator[Observation]:
    observation, _ = env.reset(options={"url": url})
    yield observation
    for _ in range(MAX_VIEWPORTS_PER_PAGE - 1):
        if observation.scroll.y >= observation.scroll.max_y - 1:
            return
        observation = env.step(SCROLL_DOWN)[0]
        yield observation


def browse_docs(docs_directory: Path, needle_set: NeedleSet, count_tokens: TokenCounter) -> list[Step]:
    """Scroll through the pages of `needle_set`, and return the steps up to `HISTORY_TOKENS` and the last needle.

    A line counts once for its page. Raises `InputError` if the pages in `docs_directory` end before that.
    """
    steps = []
    token_count = 0
    missing_texts = {needle.text for needle in needle_set.needles}
    with serve_directory(docs_directory) as origin, BrowserEnv(allowed_domains=[origin]) as env:
        for page in tqdm(needle_set.pages, "Browsing", unit="page", leave=False):
            page_lines: set[str] = set()
            for observation in _scroll_through_page(env, f"{origin}/library/{page}.html"):
                steps.append(Step(observation, SCROLL_DOWN))
                new_lines = [line for line in observation.lines if line not in page_lines]
                page_lines.update(new_lines)
                token_count += count_tokens("\n".join(new_lines))
                missing_texts = {text for text in missing_texts if not any(text in line for line in new_lines)}
                if token_count >= HISTORY_TOKENS and not missing_texts:
                    return steps
    raise InputError(
        f"The pages in {docs_directory} have {token_count:,} of {HISTORY_TOKENS:,} tokens, and lack "
        f"{len(missing_texts)} answers. The questions are for Python 3.11's docs."
    )
