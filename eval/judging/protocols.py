"""The judging protocols of WebVoyager, Online-Mind2Web and DeepShop. The prompts, in judges.toml, are our own."""

import re
import tomllib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from memonaut.agent.dialects.messages import Message, Part, Screenshot
from memonaut.agent.listing import write_action
from memonaut.envs.actions import FINAL_KINDS
from memonaut.envs.datasets.checks import normalize_answer
from memonaut.envs.datasets.file_task import FileTask
from memonaut.memory.episodes import Episode
from memonaut.memory.facts.extraction import list_observations
from memonaut.memory.storage.thumbnails import get_full_size

PROMPTS = tomllib.loads((files(__package__) / "judges.toml").read_text("utf-8"))
DEFAULT_SCREENSHOT_COUNT = 15
MIN_RELEVANT_RATING = 3
MAX_RELEVANT_SCREENSHOTS = 50
MAX_REQUESTS_PER_QUESTION = 2
VALUE_PREFIX = r"(?im)(?:\b{}\W*+|\A\W*+(?=\S++(?: \S++)?\s*+\Z))"  # a value follows its label, or is the whole reply
VERDICT = re.compile(VALUE_PREFIX.format("verdict") + r"(success|not success|failure)\b")
RATING = re.compile(VALUE_PREFIX.format("rating") + r"([1-5])\b")
GenerateReply = Callable[[list[Message]], str]


def list_screenshots(episode: Episode) -> list[Screenshot]:
    """Return the screenshots of `episode` in order. The page after a final action is omitted, as it is unchanged."""
    has_final_action = bool(episode.steps) and episode.steps[-1].action.kind in FINAL_KINDS
    observations = [step.observation for step in episode.steps] if has_final_action else list_observations(episode)
    return [
        Screenshot(observation.screenshot, get_full_size(observation))
        for observation in observations
        if observation.screenshot
    ]


def list_action_descriptions(episode: Episode) -> list[str]:
    """Return a line for each page action of `episode`, without the agent's reasoning or answer."""
    lines = []
    for step in episode.steps:
        if step.action.kind not in FINAL_KINDS:
            line = write_action(step.action, step.observation)
            lines.append(f"{line} (failed)" if step.error else line)
    return lines


def _collapse_whitespace(text: str | None) -> str:
    """Return `text` on one line, so that it can't imitate a section of the prompt."""
    return " ".join((text or "").split())


def _format_numbered_list(lines: Iterable[str]) -> str:
    return "\n".join(f"{ordinal}. {line}" for ordinal, line in enumerate(lines, 1)) or "none"


def _combine_verdicts(verdicts: Sequence[bool | None]) -> bool | None:
    """Return the three-valued AND of `verdicts`."""
    if False in verdicts:
        return False
    return None if None in verdicts else True


@dataclass
class EpisodeJudge:
    """Judges one episode of `task` with a model. A verdict of None means that its reply could not be parsed."""

    generate_reply: GenerateReply
    task: FileTask
    episode: Episode
    screenshot_count: int = DEFAULT_SCREENSHOT_COUNT
    replies: list[str] = field(default_factory=list)
    part_verdicts: dict[str, bool | None] = field(default_factory=dict)  # by DeepShop's sub-query

    def run_webvoyager(self, sub_query: str | None = None) -> bool | None:
        """Return the verdict on the task, or on `sub_query`, from the answer and the last screenshots.

        The model never gets the reference answer.
        """
        if self.episode.status != "answered":
            return False
        return self._request_verdict(
            "webvoyager",
            list_screenshots(self.episode)[-self.screenshot_count :],
            task=_collapse_whitespace(sub_query or self.episode.task),
            answer=_collapse_whitespace(self.episode.answer),
        )

    def run_deepshop(self) -> bool | None:
        """Return whether each of the task's sub-queries passes `run_webvoyager`, and fill `part_verdicts`."""
        if not self.task.parts:
            return self.run_webvoyager()
        self.part_verdicts = {name: self.run_webvoyager(sub_query) for name, sub_query in self.task.parts.items()}
        return _combine_verdicts(list(self.part_verdicts.values()))

    def run_webjudge(self) -> bool | None:
        """Return the verdict from the task's key points, the actions and the screenshots that are rated relevant.

        The model never gets the agent's answer.
        """
        key_points = self._request_reply([self._build_message("key_points")])
        if not key_points.strip():
            return None
        screenshots: list[Screenshot] = []
        notes = []
        for screenshot in list_screenshots(self.episode):
            reply_index = len(self.replies)
            message = self._build_message("evidence", [screenshot], points=key_points)
            rating = self._request_value(message, RATING, "again_rating")
            if rating is None:  # the verdict could depend on this screenshot
                return None
            if int(rating) >= MIN_RELEVANT_RATING and len(screenshots) < MAX_RELEVANT_SCREENSHOTS:
                screenshots.append(screenshot)
                notes.append(_collapse_whitespace(self.replies[reply_index]))
        actions = _format_numbered_list(list_action_descriptions(self.episode))
        return self._request_verdict(
            "webjudge", screenshots, points=key_points, actions=actions, notes=_format_numbered_list(notes)
        )

    def run_fuzzy_match(self) -> bool | None:
        """Return the verdict of WebArena's and MMInA's fuzzy match. The task's other checks must pass first."""
        checks = self.task.checks
        text = _collapse_whitespace(self.episode.answer)  # an answer, or the reason for giving up
        answer = text if self.episode.status == "answered" else None
        urls = [observation.url for observation in list_observations(self.episode)]
        if not (text and checks.accepts_episode(answer, urls)):
            return False
        if checks.impossible is not None:
            if normalize_answer(text) == "n/a":
                return True
            return self._request_verdict("impossible", answer=text, reason=checks.impossible)
        if not answer:
            return False
        verdicts = [
            self._request_verdict("reference", answer=answer, reference=reference) for reference in checks.fuzzy
        ]
        return _combine_verdicts(verdicts)

    def _build_message(self, prompt_name: str, screenshots: Sequence[Part] = (), **values: str) -> Message:
        values.setdefault("task", _collapse_whitespace(self.episode.task))
        return Message("user", [*screenshots, PROMPTS[prompt_name].format(**values)])

    def _request_reply(self, messages: list[Message]) -> str:
        reply = self.generate_reply(messages)
        self.replies.append(reply)
        return reply

    def _request_value(self, message: Message, pattern: re.Pattern[str], retry_prompt_name: str) -> str | None:
        """Return the last match of `pattern` in the reply to `message`, or in the reply to one retry."""
        messages = [message]
        for _ in range(MAX_REQUESTS_PER_QUESTION):
            reply = self._request_reply(messages)
            if matches := pattern.findall(reply):
                return matches[-1]
            messages = [*messages, Message("assistant", [reply]), Message("user", [PROMPTS[retry_prompt_name]])]
        return None

    def _request_verdict(self, prompt_name: str, screenshots: Sequence[Part] = (), **values: str) -> bool | None:
        verdict = self._request_value(self._build_message(prompt_name, screenshots, **values), VERDICT, "again_verdict")
        return None if verdict is None else verdict.lower() == "success"
