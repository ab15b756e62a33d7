"""Questions on real prose: HotpotQA's own, and cloze questions on the saved pages of WCXB."""

import json
import lzma
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lxml.html

from memonaut.envs.actions import Action
from memonaut.memory.episodes import Step
from memonaut.train.data.drills import Item, build_page
from memonaut.train.data.examples import Example

CREDITS = ("HotpotQA (Yang et al., 2018), CC BY-SA 4.0", "WCXB (Foley, 2026), CC BY 4.0")
MAX_PAGE_ITEMS = 120
QUESTION_WORDS = {  # by the pattern of the answer
    r"(?:1[5-9]|20)\d\d": ("In which year", "When", "What year"),
    r"\d+(?:\.\d+)+|[$€£]\d[\d,.]*\d": ("Which", "What", "How much"),
    r"\d[\d,]*": ("How many", "Which", "What number"),
    r"[A-Z][A-Za-z]+(?: [A-Z][A-Za-z]+){0,2}": ("Which", "What", "Who", "Where"),
}
ANSWER_SPAN = re.compile(rf"(?<=[a-z,] )(?:{'|'.join(QUESTION_WORDS)})(?![\w'-])")


def _read_rows(path: Path) -> Iterator[dict[str, Any]]:
    with lzma.open(path, "rt", encoding="utf-8") as file:
        yield from map(json.loads, file)


def _parse_page(html: str) -> tuple[list[Item], str]:
    document = lxml.html.document_fromstring(html.encode(), lxml.html.HTMLParser(encoding="utf-8"))
    items: list[Item] = []
    for node in document.iter("a", "p", "h1", "h2", "h3"):
        if text := " ".join(node.text_content().split()):
            items.append(("link", text[:80]) if node.tag == "a" else text[:600])
    first_text = next((index for index, item in enumerate(items) if isinstance(item, str) and len(item) > 80), 0)
    return items[max(0, first_text - 20) :][:MAX_PAGE_ITEMS], " ".join((document.findtext(".//title") or "").split())


def _list_paragraphs(row: dict[str, Any], titles: list[str]) -> list[Item]:
    sentences = dict(zip(row["context"]["title"], row["context"]["sentences"], strict=True))
    return [item for title in titles for item in (title, "".join(sentences[title]))]


class ReadingTasks:
    """Reads `hotpotqa/train.jsonl.xz` and `wcxb/dev.jsonl.xz` under `data_directory`."""

    def __init__(self, data_directory: Path) -> None:
        rows = list(_read_rows(data_directory / "hotpotqa/train.jsonl.xz"))
        self._questions = [row for row in rows if row["answer"] not in ("yes", "no")]
        self._pages = [_parse_page(row["html"]) for row in _read_rows(data_directory / "wcxb/dev.jsonl.xz")]
        self._pages += [(_list_paragraphs(row, row["context"]["title"]), row["context"]["title"][0]) for row in rows]

    def create_example(self, rng: random.Random) -> Example | None:
        """Return a question with its answer, or None if the sampled page has no suitable sentence."""
        if rng.random() < 0.15:
            row = rng.choice(self._questions)
            titles = list(dict.fromkeys(row["supporting_facts"]["title"]))
            rng.shuffle(titles)
            observation = build_page(_list_paragraphs(row, titles), titles[0])
            return Example(row["question"], [], Step(observation, Action("answer", value=row["answer"])))
        items, title = rng.choice(self._pages)
        start = rng.randrange(len(items) or 1)
        items = items[max(0, start - 20) : start + 20]
        sentences = [part for item in items if isinstance(item, str) for part in re.split(r"(?<=[.?!]) ", item)]
        spans = [match for text in sentences if 30 < len(text) < 250 for match in ANSWER_SPAN.finditer(text)]
        if not spans:
            return None
        match = rng.choice(spans)
        question_words = next(words for pattern, words in QUESTION_WORDS.items() if re.fullmatch(pattern, match[0]))
        before = re.findall(r"[\w'-]+", match.string[: match.start()])[-rng.randint(3, 7) :]
        after = re.findall(r"[\w'-]+", match.string[match.end() :])[: rng.randint(0, 4)]
        words = [word for word in rng.choice([before + after, after + before]) if rng.random() > 0.15]
        question = " ".join([rng.choice(question_words), rng.choice(["is", "does", "was", "has"]), *words]) + "?"
        return Example(question, [], Step(build_page(items, title), Action("answer", value=match[0])))
