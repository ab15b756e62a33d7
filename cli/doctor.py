"""Check the browser, device, models and store, and say what to do about any that fail."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import asdict, dataclass

from memonaut.cli.options import add_agent_options, create_agent
from memonaut.cli.output import print_result
from memonaut.core.errors import MemonautError, StoreError
from memonaut.core.settings import get_settings_path

BYTES_PER_GIGABYTE = 1e9


@dataclass(frozen=True)
class CheckResult:
    """One row of the report. `detail` describes the component if it is `ok`, and otherwise the error."""

    check: str
    ok: bool
    detail: str


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `memonaut doctor` to `parser`."""
    add_agent_options(parser)


def _check_settings(_: Namespace) -> str:
    path = get_settings_path()
    return str(path) if path.is_file() else f"{path} (none there)"


def _check_browser(options: Namespace) -> str:
    with create_agent(options).create_browser() as env:
        env.reset()
        return f"Chromium {env.version}"


def _check_device(_: Namespace) -> str:
    import torch

    from memonaut.core.devices import select_device, select_dtype

    device = select_device()
    precision = str(select_dtype(device)).removeprefix("torch.")
    return f"{device} in {precision}, {torch.get_num_threads()} threads, torch {torch.__version__}"


def _check_models(options: Namespace) -> str:
    agent = create_agent(options)
    names = [agent.policy.name]
    names += [f"{component} {digest}" for component, digest in agent.get_checkpoint_hashes().items()]
    return ", ".join(names)


def _check_encoders(_: Namespace) -> str:
    from memonaut.memory.retrieval.embedders import get_episode_embedder
    from memonaut.memory.retrieval.sentence_encoder import get_sentence_encoder
    from memonaut.memory.storage.store import Store

    with Store() as store:
        retriever = get_episode_embedder(store.get_models().get("retriever"))
        fingerprints = [*retriever.name.split("+"), get_sentence_encoder().fingerprint]
    names = dict.fromkeys(fingerprint.rpartition("@")[0] for fingerprint in fingerprints)
    return ", ".join(names)


def _check_store(_: Namespace) -> str:
    import shutil

    from memonaut.memory.storage.integrity import find_problems
    from memonaut.memory.storage.store import Store

    with Store() as store:
        if problem := next(find_problems(store), None):
            raise StoreError(f"{problem} `memonaut memory verify` lists all that is wrong.")
        free_gigabytes = shutil.disk_usage(store.directory).free / BYTES_PER_GIGABYTE
        return f"{store.directory}: {store.count_episodes():,} episodes, {free_gigabytes:.1f} GB free"


CHECKS: dict[str, Callable[[Namespace], str]] = {  # each returns a description, or raises `MemonautError`
    "settings": _check_settings,
    "browser": _check_browser,
    "device": _check_device,
    "models": _check_models,
    "encoders": _check_encoders,
    "store": _check_store,
}


def _run_check(name: str, options: Namespace) -> CheckResult:
    try:
        return CheckResult(name, True, CHECKS[name](options))
    except MemonautError as error:
        return CheckResult(name, False, str(error))


def _format_result(result: CheckResult) -> str:
    label = "ok" if result.ok else "FAILED"
    return f"{label:<6}  {result.check:<8}  {result.detail}"


def execute(options: Namespace) -> None:
    """Run every check, print a row for each, and exit with status 1 if any failed."""
    results = [_run_check(name, options) for name in CHECKS]
    print_result(options, [asdict(result) for result in results], map(_format_result, results))
    sys.exit(0 if all(result.ok for result in results) else 1)
