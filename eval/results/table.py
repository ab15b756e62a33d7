"""A run's metrics by section and arm, as the report's rows and as table.csv."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

METRIC_COLUMNS = (
    "episodes",
    "successes",
    "failures",
    "errors",
    "unscored",
    "success_rate",
    "steps",
    "memory_tokens",
    "seconds",
)
INTERVAL_COLUMNS = ("ci95_low", "ci95_high")
COMPARISON_COLUMNS = ("difference", "difference_low", "difference_high", "repairs", "harms")
FALSE_ANSWER_COLUMNS = ("false_answers", "false_answer_rate", "false_answer_low", "false_answer_high")
USAGE_COLUMNS = ("prompt_tokens", "completion_tokens")
NO_INTERVAL = (None, None)
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet would evaluate a cell that starts with one
type JsonObject = Mapping[str, Any]  # a part of summary.json


@dataclass(frozen=True)
class ArmRow:
    """One arm's `metrics` in a section, and its `comparison` with the baseline, which the baseline itself lacks."""

    arm: str
    metrics: JsonObject
    comparison: JsonObject | None


@dataclass(frozen=True)
class Section:
    """The rows of an application or a group. The `label` of the total is None."""

    label: str | None
    rows: list[ArmRow]


def list_sections(summaries: Mapping[str, JsonObject], comparisons: Mapping[str, JsonObject]) -> list[Section]:
    """Return the total, then each application, then each group. `summaries` and `comparisons` are by arm."""
    sections = [Section(None, [ArmRow(arm, summary, comparisons.get(arm)) for arm, summary in summaries.items()])]
    for key, label_suffix in (("applications", ".*"), ("groups", "")):
        for name in next(iter(summaries.values()))[key]:
            rows = [
                ArmRow(arm, summary[key][name], comparisons[arm][key].get(name) if arm in comparisons else None)
                for arm, summary in summaries.items()
                if name in summary[key]
            ]
            sections.append(Section(name + label_suffix, rows))
    return sections


def _list_cells(row: ArmRow) -> list[object]:
    metrics = row.metrics
    comparison = row.comparison or {}
    return [
        row.arm,
        *(metrics[column] for column in METRIC_COLUMNS),
        *(metrics["ci95"] or NO_INTERVAL),
        comparison.get("difference"),
        *comparison.get("ci95", NO_INTERVAL),
        comparison.get("repairs"),
        comparison.get("harms"),
        metrics["false_answers"],
        metrics["false_answer_rate"],
        *(metrics["false_answer_ci95"] or NO_INTERVAL),
        *(metrics[column] for column in USAGE_COLUMNS),
    ]


def format_csv(sections: Sequence[Section]) -> str:
    """Return the text of table.csv, with a line for each row of `sections`."""
    text = io.StringIO()
    writer = csv.writer(text)
    columns = [*METRIC_COLUMNS, *INTERVAL_COLUMNS, *COMPARISON_COLUMNS, *FALSE_ANSWER_COLUMNS, *USAGE_COLUMNS]
    writer.writerow(["group", "memory", *columns])
    for section in sections:
        label = section.label or "all"
        if label.startswith(FORMULA_PREFIXES):
            label = f"'{label}"
        writer.writerows([label, *_list_cells(row)] for row in section.rows)
    return text.getvalue()
