"""Print a shell's completion script, as in `source <(memonaut completion bash)`."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `memonaut completion` to `parser`."""
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def execute(options: Namespace) -> None:
    """Print the completion script for `options.shell`."""
    import shtab

    print(shtab.complete(options.root_parser, options.shell))
