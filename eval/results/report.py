"""Writing a run's summary.json, table.csv and report.html."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from memonaut.core.files import write_atomically
from memonaut.envs.suites import SUITES
from memonaut.eval.diagnosis.findings import CAUSE_TITLES
from memonaut.eval.paired import compare_results
from memonaut.eval.replay.export import get_page_path
from memonaut.eval.results.failures import diagnose_failures, group_by_cause
from memonaut.eval.results.metrics import Result, summarize_results
from memonaut.eval.results.run_directory import (
    REPORT_NAME,
    ArmOutput,
    list_arm_directories,
    read_json,
    wrap_write_errors,
    write_json,
)
from memonaut.eval.results.table import format_csv, list_sections

SUMMARY_NAME = "summary.json"
_TEMPLATES = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
type ResultsByArm = Mapping[str, Mapping[str, Result]]  # then by task id


@dataclass(frozen=True)
class TaskRow:
    """A task in the report, with its `results` by arm."""

    id: str
    instruction: str
    reference_answer: str | None
    unsupported_reason: str | None
    results: dict[str, Result]


def _summarize_arm(output: ArmOutput, results: Sequence[Result], extra_metrics: Mapping[str, Any]) -> dict[str, Any]:
    is_scored = output.config["source"] in SUITES or any(result.success is not None for result in results)
    summary = summarize_results(results, is_scored) | dict(extra_metrics)
    if parts := read_json(output.directory / "parts.json"):
        summary["parts"] = parts
    return summary


def _list_task_rows(results: ResultsByArm, output: ArmOutput) -> list[TaskRow]:
    tasks = output.read_tasks()
    rows = []
    for task_id in dict.fromkeys(task_id for arm_results in results.values() for task_id in arm_results):
        task = tasks.get(task_id)
        by_arm = {arm: arm_results[task_id] for arm, arm_results in results.items() if task_id in arm_results}
        instructions = [result.instruction for result in by_arm.values() if result.instruction]
        instruction = next(iter(instructions), task.instruction if task else "")
        reference_answer = task.reference if task else None
        unsupported_reason = task.checks.unsupported if task else None
        rows.append(TaskRow(task_id, instruction, reference_answer, unsupported_reason, by_arm))
    return rows


def _list_replay_links(run_directory: Path, outputs: Mapping[str, ArmOutput]) -> dict[str, str]:
    """Return the relative URL of each replay page that exists, by episode id."""
    paths = {
        result.episode: get_page_path(output.directory, result.episode)
        for output in outputs.values()
        for result in output.results.values()
        if result.episode
    }
    return {key: path.relative_to(run_directory).as_posix() for key, path in paths.items() if path.is_file()}


def _tabulate_settings(outputs: Mapping[str, ArmOutput]) -> dict[str, list[str]]:
    """Return each setting's value as text: one for each arm, or a single one if the arms agree."""
    configs = [output.config for output in outputs.values()]
    table = {}
    for key in dict.fromkeys(key for config in configs for key in config):
        values = [config.get(key) for config in configs]
        texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
        table[key] = texts if len(set(texts)) > 1 else texts[:1]
    return table


def write_report(
    run_directory: Path,
    task_ids: Sequence[str] | None = None,
    extra_metrics: Mapping[str, Mapping[str, Any]] | None = None,
) -> dict[str, Any]:
    """Write the summaries, table and report of the run in `run_directory`, and return the content of summary.json.

    They cover `task_ids`, or else every recorded task. The last argument has further metrics for each arm's summary.
    With several arms the first is the baseline, and the top-level metrics are those of the last.
    """
    outputs = {arm: ArmOutput(directory) for arm, directory in list_arm_directories(run_directory).items()}
    baseline, *other_arms = outputs
    results = {}
    summaries = {}
    for arm, output in outputs.items():
        results[arm] = {task_id: output.results[task_id] for task_id in task_ids or output.results}
        summaries[arm] = _summarize_arm(output, list(results[arm].values()), (extra_metrics or {}).get(arm, {}))
        write_json(output.directory / SUMMARY_NAME, summaries[arm])
    comparisons = {arm: pairs for arm in other_arms if (pairs := compare_results(results[baseline], results[arm]))}
    summary = summaries[list(outputs)[-1]]
    if other_arms:
        summary = summary | {"arms": summaries, "baseline": baseline, "against": comparisons}
        write_json(run_directory / SUMMARY_NAME, summary)
    has_episodes = all((output.directory / "episodes.db").is_file() for output in outputs.values())
    failures = list(diagnose_failures(run_directory, results)) if has_episodes else []
    sections = list_sections(summaries, comparisons)
    page = _TEMPLATES.get_template(REPORT_NAME).render(
        summaries=summaries,
        sections=sections,
        has_comparisons=bool(comparisons),
        baseline=baseline,
        config=outputs[baseline].config,
        settings=_tabulate_settings(outputs),
        failure_groups=group_by_cause(failures),
        cause_titles=CAUSE_TITLES,
        task_rows=_list_task_rows(results, outputs[baseline]),
        replay_links=_list_replay_links(run_directory, outputs),
    )
    with wrap_write_errors(run_directory):
        write_atomically(run_directory / REPORT_NAME, page.encode(errors="replace"))
        write_atomically(run_directory / "table.csv", format_csv(sections).encode("utf-8-sig", "replace"))
    return summary
