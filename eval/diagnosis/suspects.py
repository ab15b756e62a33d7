"""Ranking the steps of an episode by the evidence that each one caused its failure."""

import math
from collections import defaultdict
from dataclasses import dataclass

from memonaut.agent.listing import write_action
from memonaut.eval.diagnosis import signals
from memonaut.eval.diagnosis.comparison import find_differences
from memonaut.eval.diagnosis.findings import Finding
from memonaut.eval.diagnosis.sources import SourceCheck
from memonaut.memory.episodes import Episode

MAX_SUSPECT_COUNT = 5


@dataclass(frozen=True)
class Suspect:
    """A step that may have caused the failure.

    Attributes:
        step_index: Its index in the episode.
        action: Its action, as text.
        findings: The evidence against it, strongest first.
    """

    step_index: int
    action: str
    findings: list[Finding]

    @property
    def score(self) -> float:
        """The findings' weights combined as independent evidence, from 0 to 1."""
        return 1 - math.prod(1 - finding.weight for finding in self.findings)


def rank_suspects(episode: Episode, reference: Episode | None = None, has_failed: bool = True) -> list[Suspect]:
    """Return at most MAX_SUSPECT_COUNT steps of `episode`, the most suspect first, and the earlier of equals.

    `reference` is a verified run of the same or a sibling task. Unless `has_failed`, the ending is no evidence.
    """
    findings = [
        *(find_differences(episode, reference) if reference else ()),
        *SourceCheck(episode).list_findings(),
        *signals.find_refused_writes(episode),
        *signals.find_action_errors(episode),
        *signals.find_loop(episode),
        *signals.find_low_probabilities(episode),
        *(signals.find_ending(episode) if has_failed else ()),
    ]
    by_step: dict[int, list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: -finding.weight):
        by_step[finding.step_index].append(finding)
    suspects = []
    for step_index, step_findings in sorted(by_step.items()):
        step = episode.steps[step_index]
        suspects.append(Suspect(step_index, write_action(step.action, step.observation), step_findings))
    suspects = [suspect for suspect in suspects if suspect.findings[0].cause != "unknown"] or suspects
    return sorted(suspects, key=lambda suspect: -suspect.score)[:MAX_SUSPECT_COUNT]
