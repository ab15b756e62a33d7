"""Write a run in the layout that a benchmark's own evaluator reads."""

from argparse import ArgumentParser, Namespace

from memonaut.cli.output import print_result


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `memonaut export` to `parser`."""
    parser.add_argument("out", metavar="DIR", help="the --out of a `memonaut eval`")
    parser.add_argument("--to", required=True, metavar="DIR", help="a new or empty directory")
    parser.add_argument(
        "--layout", metavar="L", help="webvoyager, online-mind2web or online-mind2web-v2 (default: by the task file)"
    )


def execute(options: Namespace) -> None:
    """Write the run to `options.to`, and print how many tasks it has."""
    from memonaut.eval import export

    result = export(options.out, options.to, options.layout)
    print_result(options, result, ["Wrote {tasks} tasks to {folder}, in the layout {layout}.".format(**result)])
