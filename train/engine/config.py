"""The command line of a training stage, which is generated from its config dataclass."""

import argparse
import math
import os
import sys
from dataclasses import MISSING, asdict, fields
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from memonaut.core.errors import InputError
from memonaut.core.settings import read_toml

StageConfig = Any  # a dataclass with at least `out`, `max_steps`, `batch_size`, `learning_rate` and `seed`


def format_flag(field_name: str) -> str:
    """Return the command-line flag for `field_name`, such as --max-steps for max_steps."""
    return f"--{field_name.replace('_', '-')}"


def parse_config[Config](config_class: type[Config], description: str | None) -> Config:
    """Return an instance of the dataclass `config_class` from the command line, whose help starts with `description`.

    Each field is an option, with `help` and `type` from the field's metadata. `--config` names a TOML file with the
    same options, which the command line overrides. Raises `InputError` if that file is invalid.
    """
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    for field in fields(config_class):  # type: ignore[arg-type]
        default = field.default if field.default_factory is MISSING else field.default_factory()
        help_text = field.metadata["help"]
        if default is not None:
            help_text += " (default: %(default)s)"
        value_type = field.metadata.get("type", type(default))
        parser.add_argument(format_flag(field.name), type=value_type, default=default, help=help_text)
    parser.add_argument("--config", type=Path, metavar="FILE", help="these options in TOML, as in max_steps = 100")
    options = parser.parse_args()
    if options.config:
        file_options = read_toml(options.config, tuple(name for name in vars(options) if name != "config"))
        file_arguments = [f"{format_flag(name)}={value}" for name, value in file_options.items()]
        options = parser.parse_args([*file_arguments, *sys.argv[1:]])
    del options.config
    return config_class(**vars(options))


def initialize_run(config: StageConfig) -> None:
    """Validate `config`, create `config.out`, and join the other processes of a distributed run.

    Call it before loading a model, since it assigns each process its GPU. Raises `InputError` for a bad value.
    """
    for name in ("max_steps", "batch_size", "learning_rate"):
        value = getattr(config, name)
        if not 0 < value < math.inf:
            raise InputError(f"{format_flag(name)} must be above 0, got {value}.")
    bits = getattr(config, "bits", None)
    if bits not in (None, 4, 8):
        raise InputError(f"--bits takes 4 or 8, got {bits}.")
    try:
        config.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Can't write to {config.out}: {error.strerror}. Choose another --out.") from None
    Accelerator()


def _anonymize_path(path: Path) -> str:
    return os.path.relpath(path) if path.resolve().is_relative_to(Path.cwd()) else path.name


def export_settings(config: StageConfig) -> dict[str, Any]:
    """Return the fields of `config` as JSON values. A path outside the working directory is reduced to its name."""
    return {
        name: _anonymize_path(value) if isinstance(value, Path) else value for name, value in asdict(config).items()
    }
