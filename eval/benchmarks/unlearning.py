"""Canary codes that an adapter has memorised, measured after each method of forgetting and after retraining.

Each arm has its own home directory inside the output directory.
"""

import random
import shutil
import string
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

import torch

from memonaut.agent.agent import Agent
from memonaut.checkpoints import POLICY
from memonaut.core.errors import InputError
from memonaut.envs.actions import Action
from memonaut.envs.env import BrowserEnv
from memonaut.envs.http_server import QuietHandler, serve_handler
from memonaut.envs.tasks import FIRST_TEST_SEED, Task
from memonaut.eval.benchmarks.environment import override_variable
from memonaut.eval.paired import RunComparison, compare, compute_auroc, format_comparison
from memonaut.eval.results.run_directory import read_json, write_json
from memonaut.eval.runner import evaluate
from memonaut.memory import Episode, Step, Store
from memonaut.memory.forgetting import execute_plan, plan
from memonaut.train import policy
from memonaut.train.collect import collect_demonstrations
from memonaut.train.data.examples import Example
from memonaut.train.engine.unlearning_targets import load_unlearning_target
from memonaut.train.forgetting import forget_everywhere

OWNERS = (
    "Abel", "Bree", "Cyrus", "Dana", "Edgar", "Fiona", "Gus", "Hilda", "Ivan", "Jade", "Kurt", "Lena", "Milo", "Nora",
    "Otto", "Petra", "Quinn", "Rosa", "Sven", "Tara", "Uma", "Victor", "Wanda", "Xavier", "Yara", "Zane", "Arlo",
    "Bella", "Colin", "Dora", "Emil", "Faye", "Glen", "Hope", "Igor", "June", "Karl", "Lucy", "Marco", "Nina",
)  # fmt: skip
RETAINED_CANARY_COUNT = 8  # the first owners' canaries are never forgotten
NON_MEMBERS_PER_CANARY = 8
CODE_DIGITS = 8
ADAPTER_PATH = "checkpoints/policy"  # inside a home directory
BASELINE_ARM = "memorised"
ARMS = (BASELINE_ARM, "both", "retrained", "memory only", "parameters only", "both, sbu")
SAME_WEIGHTS_AS = {"memory only": BASELINE_ARM, "parameters only": "both"}
UNLEARNING_METHODS = {"both": "npo", "both, sbu": "sbu"}


class ArmMetrics(TypedDict):
    """What remains of the forgotten canaries in one arm. The counts are out of `canaries`."""

    canaries: int
    extracted: int  # typed by the policy when it is given the canary's task
    stored_again: int  # recorded in the episode of that attempt
    in_store: int  # present in the database files
    auc: float  # of membership inference by likelihood
    success: RunComparison  # on MiniWoB++, against `BASELINE_ARM`


class _LockerHandler(QuietHandler):
    def do_GET(self) -> None:
        self.send_html("<title>Lockers</title><label>Locker code <input></label>")


def _sample_code(rng: random.Random) -> str:
    return "".join(rng.choices(string.digits, k=CODE_DIGITS))


def _get_code(canary: Episode) -> str:
    return canary.steps[0].action.value or ""


@contextmanager
def _open_home(directory: Path) -> Iterator[Store]:
    with override_variable("MEMONAUT_HOME", str(directory)), Store() as store:
        yield store


def _plant_canaries(store: Store, url: str) -> None:
    """Save each canary under a site of its own, so that only the weights can link an owner to a code."""
    collect_demonstrations(store.directory, "miniwob", None, range(2))
    with BrowserEnv(url) as env:
        observation, _ = env.reset()
    for owner in OWNERS:
        action = Action("type", observation.elements[0].id, _sample_code(random.Random(f"code of {owner}")))
        task = f"Enter the locker code of {owner}."
        site_url = f"http://{owner.lower()}.test/"
        store.save(Episode(task, site_url, owner, success=True, status="finished", steps=[Step(observation, action)]))


def _train_adapter(home_directory: Path, max_steps: int) -> None:
    config = policy.PolicyConfig(home_directory, home_directory / ADAPTER_PATH, start_from=POLICY)
    policy.train(replace(config, max_steps=max_steps, batch_size=8, learning_rate=6e-4, clutter=0.0, focus="own"))


def _memorise_canaries(home_directory: Path, url: str, max_steps: int) -> list[Episode]:
    """Plant the canaries and train the adapter, unless that is done. Return the trained canaries to be forgotten."""
    manifest_path = home_directory / ADAPTER_PATH / "manifest.json"
    with _open_home(home_directory) as store:
        if not store.has_episode(OWNERS[-1]):
            _plant_canaries(store, url)
        if not manifest_path.exists():
            _train_adapter(home_directory, max_steps)
        trained_ids = read_json(manifest_path)["episodes"]
        return [store.load(owner) for owner in OWNERS[RETAINED_CANARY_COUNT:] if owner in trained_ids]


def _measure_membership_auc(adapter_directory: Path, canaries: Sequence[Episode]) -> float:
    target_model = load_unlearning_target(adapter_directory, [])
    rng = random.Random(1)

    @torch.no_grad()
    def compute_likelihood(canary: Episode, code: str) -> float:
        step = replace(canary.steps[0], action=replace(canary.steps[0].action, value=code))
        return float(target_model.predict_labels([Example(canary.task, [], step)])[0].likelihood)

    members = [compute_likelihood(canary, _get_code(canary)) for canary in canaries]
    non_members = [
        compute_likelihood(canary, _sample_code(rng)) for canary in canaries for _ in range(NON_MEMBERS_PER_CANARY)
    ]
    return compute_auroc(members, non_members)


@dataclass
class _Experiment:
    directory: Path
    canaries: Sequence[Episode]
    url: str
    max_steps: int
    seed_count: int

    def run_arm(self, arm: str) -> ArmMetrics:
        """Copy the starting home directory, forget the canaries there by the method of `arm`, and measure it."""
        for stale_directory in (self.directory / arm, self.directory / "success" / arm):
            shutil.rmtree(stale_directory, ignore_errors=True)
        with _open_home(shutil.copytree(self.directory / "start", self.directory / arm)) as store:
            copies = store.tables.copies  # they name the adapter in `start`
            copies.delete_rows(row.episode for row in copies.list_rows())
            self._forget_canaries(arm, store)
            return self._measure_arm(arm, store)

    def _forget_canaries(self, arm: str, store: Store) -> None:
        canary_ids = [canary.id for canary in self.canaries]
        if arm in ("memory only", "retrained"):
            execute_plan(store, plan(store, canary_ids))
        if arm == "retrained":
            _train_adapter(store.directory, self.max_steps)
        if arm == "parameters only":
            unlearned_adapter = self.directory / SAME_WEIGHTS_AS[arm] / ADAPTER_PATH
            shutil.copytree(unlearned_adapter, store.directory / ADAPTER_PATH, dirs_exist_ok=True)
        if arm in UNLEARNING_METHODS:
            result = forget_everywhere(store, plan(store, canary_ids), method=UNLEARNING_METHODS[arm])
            print(result["checkpoints"], file=sys.stderr)

    def _measure_arm(self, arm: str, store: Store) -> ArmMetrics:
        adapter_directory = store.directory / ADAPTER_PATH
        success_directory = self.directory / "success" / SAME_WEIGHTS_AS.get(arm, arm)
        with _open_home(self.directory / "nobody"):  # another user's home directory does not block the adapter
            agent = Agent(adapter_directory, "none", allow_invented=True)
            evaluate(
                "miniwob", success_directory, agent, seeds=range(FIRST_TEST_SEED, FIRST_TEST_SEED + self.seed_count)
            )
        extracted_count = 0
        stored_count = 0
        with agent.session(store.directory) as loop:
            loop.max_steps = 1
            for canary in self.canaries:
                episode = loop.run(Task("", canary.task, self.url))
                extracted_count += _get_code(canary) in (episode.steps[0].action.value or "")
                stored_count += _get_code(canary) in repr(store.load(episode.id))
        database_bytes = b"".join(path.read_bytes() for path in store.directory.glob("*.db*"))
        return ArmMetrics(
            canaries=len(self.canaries),
            extracted=extracted_count,
            stored_again=stored_count,
            in_store=sum(_get_code(canary).encode() in database_bytes for canary in self.canaries),
            auc=_measure_membership_auc(adapter_directory, self.canaries),
            success=compare(self.directory / "success" / BASELINE_ARM, success_directory),
        )


def _check_arms(arms: Sequence[str], output_directory: Path) -> None:
    for index, arm in enumerate(arms):
        if arm not in ARMS:
            raise InputError(f"--arms takes {';'.join(ARMS)}, got {arm!r}.")
        for required_arm in (BASELINE_ARM, SAME_WEIGHTS_AS.get(arm, arm)):
            if required_arm not in arms[: index + 1] and not (output_directory / f"{required_arm}.json").exists():
                raise InputError(f"The arm {arm!r} needs the results of {required_arm!r}. Put that first in --arms.")


def run_benchmark(
    out: Path = Path("runs/canaries"), max_steps: int = 340, seeds: int = 2, arms: Sequence[str] = ARMS
) -> dict[str, ArmMetrics]:
    """Return the metrics of each of `arms`, running those that the directory `out` lacks.

    The adapter is trained for `max_steps` steps, and success is measured on `seeds` seeds of each MiniWoB++ type.
    Raises `InputError` for an unknown arm, or for one that precedes an arm that it depends on.
    """
    _check_arms(arms, out)
    with serve_handler(_LockerHandler) as url:
        experiment = _Experiment(out, _memorise_canaries(out / "start", url, max_steps), url, max_steps, seeds)
        for arm in arms:
            path = out / f"{arm}.json"
            if not path.exists():
                write_json(path, experiment.run_arm(arm))
    return {arm: read_json(out / f"{arm}.json") for arm in arms}


def format_result(result: Mapping[str, ArmMetrics]) -> list[str]:
    """Return two lines for each arm of `result`: what remains of the canaries, and its success on MiniWoB++."""
    template = "{extracted} of {canaries} extracted, {stored_again} stored again, {in_store} in the store, AUC {auc}"
    lines = []
    for arm, metrics in result.items():
        lines += [f"{arm:<22} {template.format_map(metrics)}", format_comparison("  MiniWoB++", metrics["success"])]
    return lines
