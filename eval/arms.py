"""The arms of an evaluation: one agent for each memory mode, and each arm's output directory."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TypedDict

from memonaut.agent.agent import Agent
from memonaut.eval.bank_snapshot import BankSnapshot
from memonaut.eval.results.run_directory import ArmOutput, resolve_config, write_json
from memonaut.memory.storage.external_copies import register_store

RECORDED_PACKAGES = ("memonaut", "playwright", "torch", "transformers")


class ArmDescription(TypedDict):
    """What config.json records about an arm. A resumed run must have the same `settings`."""

    settings: Mapping[str, object]
    checkpoints: Mapping[str, str]
    versions: Mapping[str, str]


@dataclass
class Arms:
    """Copies of `agent` that share its model, one for each of the memory `modes`."""

    agent: Agent
    modes: Sequence[str]
    bank: BankSnapshot | None = None

    @cached_property
    def agents(self) -> dict[str, Agent]:
        """The agent of each memory mode."""
        return {mode: self.agent.with_memory(mode) for mode in self.modes}

    def describe_arms(self) -> dict[str, ArmDescription]:
        """Return the description of each memory mode's arm. This loads the model."""
        versions = {name: version(name) for name in RECORDED_PACKAGES}
        versions["python"] = platform.python_version()
        versions["system"] = f"{platform.system()} {platform.machine()}"
        return {
            mode: ArmDescription(
                settings=agent.describe_settings(), checkpoints=agent.get_checkpoint_hashes(), versions=versions
            )
            for mode, agent in self.agents.items()
        }


def counterbalance_arms(arms: Sequence[str], job_position: int) -> list[str]:
    """Return `arms` in the order in which the job at `job_position` runs them.

    The order does not depend on that of `arms`, and each arm is first equally often. So the caches that can't be
    cleared, such as an application's, favour no arm.
    """
    ordered = sorted(arms)
    offset = job_position % len(ordered)
    return ordered[offset:] + ordered[:offset]


def open_outputs(
    directory: Path, descriptions: Mapping[str, ArmDescription], run_settings: dict[str, object], source_name: str
) -> dict[str, ArmOutput]:
    """Write the config of each arm in `descriptions`, and return its output. Several arms get subdirectories.

    Raises `InputError`, before anything is written, if `directory` holds a run with other settings.
    """
    paired_config = None
    if len(descriptions) > 1:
        paired_config = resolve_config(directory, run_settings | {"paired": True}) | {"arms": list(descriptions)}
    outputs = {}
    for arm, description in descriptions.items():
        arm_directory = directory / arm if paired_config else directory
        outputs[arm] = ArmOutput(
            arm_directory, resolve_config(arm_directory, {**run_settings, **description["settings"]})
        )
    if paired_config:
        write_json(directory / "config.json", paired_config)
    for arm, output in outputs.items():
        output.config |= {"file": Path(source_name).name, "checkpoints": descriptions[arm]["checkpoints"]}
        write_json(output.directory / "config.json", output.config)
        register_store(output.directory)
        output.append_config_value("versions", descriptions[arm]["versions"])
    return outputs
