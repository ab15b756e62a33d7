"""A checker's or judge's reasons for rejecting an episode.

They can contain the expected answer, so they are kept in results.jsonl and never in a store, which memory reads.
"""

from collections.abc import Mapping
from typing import Any

from memonaut.core.errors import BrowserError, TaskError
from memonaut.envs.env import BrowserEnv
from memonaut.envs.tasks import Task
from memonaut.memory.episodes import Episode

MAX_REASON_COUNT = 12
MAX_REASON_CHARACTERS = 1500


def explain_rejection(task: Task, env: BrowserEnv, episode: Episode) -> list[str]:
    """Return the reasons of `task`'s checker for rejecting `episode`, which has just ended in `env`, with no secrets.

    The list is empty unless the episode failed. An exception in the checker becomes the one reason.
    """
    if episode.success is not False or episode.status == "error":
        return []
    answer = episode.answer if episode.status == "answered" else None
    try:
        with task.wrap_errors("explain_failure"):
            reasons = [str(reason) for reason in task.explain_failure(env, answer)]
    except (BrowserError, TaskError) as error:  # the verdict stands without an explanation
        reasons = [str(error)]
    return [env.secret_store.redact_text(reason)[:MAX_REASON_CHARACTERS] for reason in reasons[:MAX_REASON_COUNT]]


def get_judge_reasons(judgement: Mapping[str, Any]) -> list[str]:
    """Return the replies that explain the rejection in `judgement`, a row of judgements.jsonl.

    A verdict in several parts has a reply for each. Otherwise the last reply has the verdict.
    """
    if judgement.get("success") is not False:
        return []
    reply_count = len(judgement["parts"]) or 1
    return [reply[-MAX_REASON_CHARACTERS:] for reply in judgement["replies"][-reply_count:]]
