"""The command-line options that configure an agent and its browser, which several commands share."""

import json
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memonaut.agent.config import DEFAULT_FALLBACK_THRESHOLD, DEFAULT_MAX_SECONDS, QUANTIZATION_BITS, AgentConfig
from memonaut.agent.writes.settings import APPROVAL_MODES
from memonaut.core.errors import InputError
from memonaut.core.files import read_text
from memonaut.envs.security.secret_entry import Secret
from memonaut.memory.baselines import TEXT_TOKEN_BUDGET
from memonaut.memory.modes import DEFAULT_MEMORY_MODE, MEMORY_MODES

if TYPE_CHECKING:
    from memonaut.agent import Agent, Endpoint

MAX_PROMPT_FILE_MEGABYTES = 1
ENDPOINT_PARAMETERS = {  # the parameter of `Endpoint` that each option sets
    "model": "model",
    "max_reply_tokens": "max_reply_tokens",
    "request_fields": "request_fields",
    "request_timeout": "timeout",
}


def parse_comma_list(text: str) -> list[str]:
    """Return the non-empty items of the comma-separated `text`, stripped."""
    return [item.strip() for item in text.split(",") if item.strip()]


def _parse_site(text: str) -> tuple[str, str]:
    name, _, url = text.partition("=")
    if "://" not in url:
        raise ArgumentTypeError(f"expected NAME=URL, as in SHOPPING=http://127.0.0.1:7770, got {text!r}")
    return name, url


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ArgumentTypeError(f"expected a JSON object: {error}") from None


def add_file_options(parser: ArgumentParser) -> None:
    """Add the options for reading a task file to `parser`."""
    parser.add_argument(
        "--site",
        type=_parse_site,
        action="append",
        default=[],
        metavar="NAME=URL",
        help="fill the placeholder __NAME__",
    )
    parser.add_argument("--references", metavar="FILE", help="WebVoyager's answers (default: those beside the tasks)")


def add_agent_options(parser: ArgumentParser, allows_several_modes: bool = False) -> None:
    """Add all of an agent's options to `parser`. With `allows_several_modes`, `--memory` takes a list.

    An option whose destination is the name of a field of `AgentConfig` is passed to `Agent` as that keyword.
    """
    _add_policy_options(parser)
    _add_fallback_options(parser)
    _add_memory_options(parser, allows_several_modes)
    _add_limit_options(parser)
    add_endpoint_options(parser)
    add_browser_options(parser)


def _add_policy_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("policy")
    group.add_argument(
        "--policy",
        metavar="P",
        help="a model's hub name or directory, a directory from train/policy.py, or an endpoint's URL",
    )
    group.add_argument(
        "--instructions", metavar="TEXT", help="standing instructions that the policy gets with each task"
    )
    group.add_argument("--system-prompt", metavar="FILE", help="replace the dialect's own text with this file's")
    group.add_argument(
        "--dialect",
        metavar="D",
        help="memonaut, memonaut-compact, generic, fara or ui-tars (default: by the model's name)",
    )
    group.add_argument("--dtype", metavar="T", help="float32, bfloat16 or float16 (default: the device's best)")
    group.add_argument("--bits", type=int, choices=QUANTIZATION_BITS, help="quantize the model's weights")
    group.add_argument("--blind", action="store_true", help="a control: give the policy blank screenshots")


def _add_fallback_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("fallback")
    group.add_argument("--fallback-policy", metavar="P", help="a stronger policy, which takes over where it is needed")
    group.add_argument("--fallback-model", metavar="NAME", help="which of the fallback endpoint's models")
    group.add_argument("--fallback-dialect", metavar="D", help="(default: by the model's name)")
    group.add_argument(
        "--fallback-threshold",
        type=float,
        default=DEFAULT_FALLBACK_THRESHOLD,
        metavar="P",
        help="take over at a decision below this probability (default: %(default)s)",
    )


def add_judge_options(parser: ArgumentParser) -> None:
    """Add the options for verifying each run with a judge to `parser`."""
    group = parser.add_argument_group("judge")
    group.add_argument("--judge", metavar="J", help="verify each answered run with this model or endpoint's URL")
    group.add_argument("--judge-model", metavar="NAME", help="which of the judge endpoint's models")


def _add_memory_options(parser: ArgumentParser, allows_several_modes: bool) -> None:
    group = parser.add_argument_group("memory")
    if allows_several_modes:
        group.add_argument(
            "--memory",
            type=parse_comma_list,
            default=DEFAULT_MEMORY_MODE,
            metavar="A,B",
            help=f"one mode, or several as paired arms: {', '.join(MEMORY_MODES)} (default: %(default)s)",
        )
    else:
        group.add_argument(
            "--memory", choices=list(MEMORY_MODES), default=DEFAULT_MEMORY_MODE, help="(default: %(default)s)"
        )
    group.add_argument(
        "--memory-tokens",
        type=int,
        default=TEXT_TOKEN_BUDGET,
        metavar="N",
        help="of recalled text (default: %(default)s)",
    )
    group.add_argument("--compressor", metavar="DIR", help="a directory from train/stage_b.py, or its hub name")
    group.add_argument("--locator", metavar="DIR", help="a directory from train/locator.py, or its hub name")
    group.add_argument(
        "--no-workflows",
        dest="workflows",
        action="store_false",
        help="never follow a verified episode without the policy",
    )


def _add_limit_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("limits and checks")
    group.add_argument("--max-steps", type=int, metavar="N", help="for each task (default: 15, or the suite's own)")
    group.add_argument(
        "--max-seconds",
        type=float,
        default=DEFAULT_MAX_SECONDS,
        metavar="S",
        help="for each task (default: %(default)s)",
    )
    group.add_argument("--allow-invented", action="store_true", help="type personal details that have no source")
    group.add_argument(
        "--approval",
        choices=APPROVAL_MODES,
        default="auto",
        help="auto: ask before a write that the task does not request (default); ask: before each; all: never",
    )
    group.add_argument("--read-only", action="store_true", help="send no write: only read, search and log in")


def add_endpoint_options(parser: ArgumentParser) -> None:
    """Add the options of an endpoint's requests to `parser`."""
    group = parser.add_argument_group("endpoint")
    group.add_argument("--model", metavar="NAME", help="which of an endpoint's models")
    group.add_argument(
        "--max-reply-tokens", type=int, metavar="N", help="a fixed limit (default: 1024, raised as needed to 16384)"
    )
    group.add_argument("--request-fields", type=_parse_json, metavar="JSON", help="add these to each request")
    group.add_argument("--request-timeout", type=float, metavar="S", help="for each attempt (default: 120)")


def add_browser_options(parser: ArgumentParser) -> None:
    """Add the browser's options to `parser`."""
    group = parser.add_argument_group("browser")
    group.add_argument(
        "--allow", type=parse_comma_list, action="extend", metavar="A,B", help="reach only these domains"
    )
    group.add_argument(
        "--secret",
        action="append",
        default=[],
        metavar="NAME@SITE",
        help="let the agent type {{NAME}} on SITE; its value is the environment variable NAME",
    )
    group.add_argument("--upload-dir", metavar="DIR", help="the only directory that uploads may come from")
    group.add_argument("--download-dir", metavar="DIR", help="(default: downloads/ in the home directory)")
    group.add_argument(
        "--max-downloads", type=int, default=20, metavar="N", help="files that one task may save (default: 20)"
    )
    group.add_argument(
        "--max-download-mb", type=float, default=200, metavar="MB", help="their total size (default: 200)"
    )
    group.add_argument(
        "--accept-invalid-certificates", action="store_true", help="open sites whose TLS certificate is not trusted"
    )
    group.add_argument("--state", metavar="FILE", help="start from a saved login")
    group.add_argument("--headed", action="store_true", help="show the browser's window")
    group.add_argument("--cdp", metavar="URL", help="attach to a running browser, as in http://127.0.0.1:9222")


def _read_secret(option: str) -> tuple[str, Secret]:
    name, _, site = option.partition("@")
    if not site or not os.environ.get(name):  # the option may contain the value by mistake, so it is not quoted
        raise InputError("--secret takes NAME@SITE, where NAME is an environment variable that holds the value.")
    return name, Secret(os.environ[name], site)


def resolve_model(name: str, options: Namespace) -> str | Endpoint:
    """Return an `Endpoint` at the URL `name` if `options` has any endpoint option, and otherwise `name`.

    Raises `InputError` if there is such an option and `name` is not a URL.
    """
    values = {option: getattr(options, option) for option in ENDPOINT_PARAMETERS}
    return _create_model(name, values, "--model") or name


def _create_model(name: str | None, values: dict[str, Any], model_flag: str) -> str | Endpoint | None:
    from memonaut.agent import Endpoint

    settings = {}
    for option, value in values.items():
        if value is None or value == "":
            continue
        if "://" not in (name or ""):
            flag = model_flag if option == "model" else f"--{option.replace('_', '-')}"
            raise InputError(f"{flag} applies to an endpoint. Leave it out for a model on this machine.")
        settings[ENDPOINT_PARAMETERS[option]] = value
    return Endpoint(name, **settings) if name and settings else name


def get_browser_settings(options: Namespace) -> dict[str, Any]:
    """Return the keywords of `BrowserEnv` for the parsed `options`. Raises `InputError` for an invalid secret."""
    return {
        "allowed_domains": options.allow,
        "secrets": dict(map(_read_secret, options.secret)),
        "upload_dir": options.upload_dir,
        "download_dir": options.download_dir,
        "max_downloads": options.max_downloads,
        "max_download_mb": options.max_download_mb,
        "accept_invalid_certificates": options.accept_invalid_certificates,
        "storage_state": options.state,
        "headed": options.headed,
        "cdp_url": options.cdp,
    }


def _resolve_policies(options: Namespace) -> dict[str, str | Endpoint | None]:
    """Return the policy, fallback and judge. The request options go to the fallback unless the policy is a URL."""
    request_options = {name: getattr(options, name) for name in ENDPOINT_PARAMETERS if name != "model"}
    policy_options = {"model": options.model}
    fallback_options = {"model": options.fallback_model}
    if options.fallback_policy and "://" not in (options.policy or ""):
        fallback_options |= request_options
    else:
        policy_options |= request_options
    policies = {
        "policy": _create_model(options.policy, policy_options, "--model"),
        "fallback_policy": _create_model(options.fallback_policy, fallback_options, "--fallback-model"),
    }
    if "judge" in options:
        policies["judge"] = _create_model(options.judge, {"model": options.judge_model}, "--judge-model")
    return policies


def get_agent_settings(options: Namespace) -> dict[str, Any]:
    """Return the keywords of `Agent` for the parsed `options`. Raises `InputError` for an unreadable file."""
    settings = {item.name: getattr(options, item.name) for item in fields(AgentConfig) if item.name in options}
    settings |= _resolve_policies(options)
    if options.system_prompt:
        settings["system_prompt"] = read_text(Path(options.system_prompt), max_megabytes=MAX_PROMPT_FILE_MEGABYTES)
    return settings | get_browser_settings(options)


def create_agent(options: Namespace, **callbacks: Any) -> Agent:
    """Return the agent for the parsed `options`, with `callbacks` as further keywords."""
    from memonaut.agent import Agent

    return Agent(**get_agent_settings(options), **callbacks)
