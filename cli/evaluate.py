"""Run a suite, your own tasks or offline Mind2Web, and score it."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from memonaut.cli.options import add_agent_options, add_file_options, create_agent, parse_comma_list
from memonaut.cli.output import print_result
from memonaut.envs.tasks import parse_seeds

FORWARDED_OPTIONS = ("only", "limit", "workers", "bank", "online", "keep", "retries", "ray", "references", "top_k")
SOURCE_HELP = (
    "apps (real applications), apps-sibling (after a demonstration of the same template), apps-transfer (after "
    "demonstrations of the other templates), miniwob, trails, pydocs, a .py file that defines TASKS, or a task file "
    "or directory"
)
ONLY_HELP = "groups, applications or a file's task ids; the apps suites also take train, validation and test"
STEP_METRICS_FORMAT = (
    "  {average}: element {element_accuracy:.1%}, operation F1 {operation_f1:.1%}, step success {step_success:.1%}"
    " (95%: {step_success_ci95[0]:.1%} to {step_success_ci95[1]:.1%}), a right element ranked {ranked:.1%}"
)


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `memonaut eval` to `parser`."""
    parser.add_argument("source", metavar="SUITE_OR_FILE", help=SOURCE_HELP)
    parser.add_argument("--out", required=True, metavar="DIR", help="for results and episodes; a run resumes from it")
    parser.add_argument("--only", type=parse_comma_list, metavar="A,B", help=ONLY_HELP)
    parser.add_argument("--seeds", metavar="FROM:TO", help="TO is excluded (default: 100000:100008)")
    parser.add_argument("--limit", type=int, metavar="N", help="run only the first N tasks")
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="browsers that share the model")
    parser.add_argument("--ray", metavar="ADDRESS", help="spread over this Ray cluster, with --workers on each node")
    parser.add_argument("--retries", type=int, default=2, metavar="N", help="after an environment's error (default: 2)")
    parser.add_argument("--bank", metavar="DIR", help="remember this store's episodes, frozen; `home` is your own")
    parser.add_argument("--online", action="store_true", help="let tasks remember this run's earlier episodes")
    parser.add_argument("--keep", action="store_true", help="also put the episodes in your home directory")
    parser.add_argument("--top-k", type=int, default=50, metavar="K", help="Mind2Web's candidates (default: 50)")
    add_file_options(parser)
    add_agent_options(parser, allows_several_modes=True)


def _format_success(name: str, metrics: Mapping[str, Any]) -> str:
    counts = "".join(f", {metrics[key]} {key}" for key in ("errors", "unscored") if metrics.get(key))
    if metrics["success_rate"] is None:
        return f"{name:<24} {metrics['episodes']} recorded{counts}"
    low, high = metrics["ci95"]
    scored_count = metrics["episodes"] - metrics.get("unscored", 0)
    return f"{name:<24} {metrics['success_rate']:>6.1%} of {scored_count} (95%: {low:.0%} to {high:.0%}){counts}"


def _format_false_answers(metrics: Mapping[str, Any]) -> str:
    if metrics["false_answer_rate"] is None:
        return ""
    low, high = metrics["false_answer_ci95"]
    return f"; answered but failed {metrics['false_answer_rate']:.1%} (95%: {low:.0%} to {high:.0%})"


def _format_costs(metrics: Mapping[str, Any]) -> str:
    costs = "; {steps} steps, {seconds} s, {memory_tokens} memory tokens a step".format(**metrics)
    if metrics.get("prompt_tokens"):
        costs += "; {prompt_tokens:,} prompt and {completion_tokens:,} completion tokens in total".format(**metrics)
    return costs


def _format_arm(name: str, metrics: Mapping[str, Any]) -> Iterator[str]:
    yield _format_success(name, metrics) + _format_false_answers(metrics) + _format_costs(metrics)
    for application, application_metrics in metrics["applications"].items():
        yield _format_success(f"  {application}", application_metrics) + _format_false_answers(application_metrics)
    for part, part_metrics in metrics.get("parts", {}).items():
        yield _format_success(f"  {part}", part_metrics)
    for average in ("macro", "micro"):
        if average in metrics:
            yield STEP_METRICS_FORMAT.format(average=average, **metrics[average])


def format_summary(summary: Mapping[str, Any], output_directory: str) -> Iterator[str]:
    """Yield the lines that describe `summary`, the result of the evaluation in `output_directory`."""
    from memonaut.eval.paired import format_comparison

    if "arms" not in summary:
        for group, metrics in summary["groups"].items():
            yield _format_success(group, metrics)
    for arm, metrics in summary.get("arms", {"all": summary}).items():
        yield from _format_arm(arm, metrics)
    if summary.get("against"):
        yield f"Against {summary['baseline']}:"
        for arm, difference in summary["against"].items():
            yield format_comparison(arm, difference)
    if summary.get("no_negatives"):
        yield f"{summary['no_negatives']} steps have no wrong candidate, so these figures don't compare with any other."
    if summary["unscored"] and not summary["judges"]:
        yield f"To score tasks that have no checker: memonaut judge {output_directory} --judge MODEL_OR_URL"
    yield f"Report: {Path(output_directory) / 'report.html'}"


def execute(options: Namespace) -> None:
    """Run the evaluation, or resume it, and print its summary."""
    from memonaut.eval import evaluate

    settings = {name: getattr(options, name) for name in FORWARDED_OPTIONS}
    settings["seeds"] = None if options.seeds is None else parse_seeds(options.seeds)
    settings["sites"] = dict(options.site)
    settings["memories"] = options.memory
    options.memory = options.memory[0] if options.memory else ""  # the agent starts in the first arm's mode
    summary = evaluate(options.source, options.out, create_agent(options), **settings)
    print_result(options, summary, format_summary(summary, options.out))
