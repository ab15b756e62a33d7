"""Score a run's tasks that have no checker, with a model as the judge."""

from argparse import ArgumentParser, Namespace

from memonaut.cli.evaluate import format_summary
from memonaut.cli.options import add_endpoint_options, resolve_model
from memonaut.cli.output import print_result

FORWARDED_OPTIONS = ("protocol", "screenshots", "workers", "again")


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `memonaut judge` to `parser`."""
    parser.add_argument("out", metavar="DIR", help="the --out of a `memonaut eval`")
    parser.add_argument(
        "--judge", required=True, metavar="J", help="a VLM's hub name or directory, or an endpoint's URL"
    )
    parser.add_argument("--protocol", metavar="P", help="webvoyager, webjudge or deepshop (default: by the task file)")
    parser.add_argument("--screenshots", type=int, default=15, metavar="K", help="show the last K (default: 15)")
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="tasks to judge at a time")
    parser.add_argument("--again", action="store_true", help="ask anew where this judge has given a verdict")
    add_endpoint_options(parser)


def execute(options: Namespace) -> None:
    """Judge the run's unscored tasks, and print its new summary."""
    from memonaut.eval import judge

    settings = {name: getattr(options, name) for name in FORWARDED_OPTIONS}
    summary = judge(options.out, resolve_model(options.judge, options), **settings)
    print_result(options, summary, format_summary(summary, options.out))
