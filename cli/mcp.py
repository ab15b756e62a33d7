"""Let another assistant run tasks and use the memory, as an MCP server on stdin and stdout."""

from argparse import ArgumentParser, Namespace
from importlib.util import find_spec

from memonaut.cli.options import add_agent_options, add_judge_options, create_agent
from memonaut.core.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `memonaut mcp` to `parser`."""
    add_agent_options(parser)
    add_judge_options(parser)


def execute(options: Namespace) -> None:
    """Serve MCP on stdin and stdout until the client disconnects. Raises `InputError` if the SDK is missing."""
    if not find_spec("mcp"):
        raise InputError("This needs the MCP SDK. Run `pip install '.[mcp]'` in Memonaut's directory.")
    from memonaut.cli.mcp_server import create_server

    create_server(create_agent(options)).run("stdio")
