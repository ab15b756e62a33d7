"""Compare two evaluations task by task."""

from argparse import ArgumentParser, Namespace

from memonaut.cli.output import print_result


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `memonaut compare` to `parser`."""
    parser.add_argument("baseline", metavar="BASELINE_DIR", help="the --out of one `memonaut eval`")
    parser.add_argument("other", metavar="DIR", help="the --out of another")


def execute(options: Namespace) -> None:
    """Print the paired difference between the two runs, by group and in total."""
    from memonaut.eval.paired import compare, format_comparison

    result = compare(options.baseline, options.other)
    lines = [format_comparison(group, difference) for group, difference in result["groups"].items()]
    lines.append(format_comparison("all", result))
    print_result(options, result, lines)
