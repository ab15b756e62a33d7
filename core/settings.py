"""The user's settings, from environment variables or else from a TOML file. A command's flags override both."""

import os
import tomllib
from pathlib import Path

from platformdirs import user_config_path, user_data_path

from memonaut.core.errors import InputError
from memonaut.core.files import read_bytes

AGENT_OPTION_NAMES = (  # of the commands that run an agent
    "policy", "model", "dialect", "dtype", "bits", "memory", "memory_tokens", "compressor", "locator", "max_steps",
    "max_seconds", "allow", "upload_dir", "download_dir", "state", "headed", "workers", "approval", "read_only",
    "max_downloads", "max_download_mb", "accept_invalid_certificates", "fallback_policy", "fallback_model",
    "fallback_dialect", "fallback_threshold", "judge", "judge_model",
)  # fmt: skip
SETTING_NAMES = ("home", "browser", *AGENT_OPTION_NAMES)
MAX_TOML_MEGABYTES = 1


def get_settings_path() -> Path:
    """Return the path of the settings file: MEMONAUT_CONFIG, or settings.toml in the user's config directory."""
    return Path(os.environ.get("MEMONAUT_CONFIG") or user_config_path("memonaut") / "settings.toml").expanduser()


def read_toml(path: Path, allowed_names: tuple[str, ...]) -> dict[str, str]:
    """Return the options in the TOML file `path` as command-line strings, with a list joined by commas.

    Keys ignore case, and a dash equals an underscore. Raises `InputError` for an unreadable or malformed file,
    a key that is not in `allowed_names`, or a value that is neither a scalar nor a list of scalars.
    """
    try:
        table = tomllib.loads(read_bytes(path, MAX_TOML_MEGABYTES).decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from None
    options = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name not in allowed_names:
            raise InputError(f"{path} has no use for {key!r}. The options are: {', '.join(sorted(allowed_names))}.")
        items = value if isinstance(value, list) else [value]
        if not (items and all(isinstance(item, str | int | float) for item in items)):
            raise InputError(
                f"{name} in {path} must be a number, text in quotes, true or false, or a list of those, got {value!r}."
            )
        options[name] = ",".join(map(str, items))
    return options


def get_setting(name: str) -> str | None:
    """Return the variable MEMONAUT_<NAME>, or else `name` from the settings file, or None if neither is set."""
    path = get_settings_path()
    file_settings = read_toml(path, SETTING_NAMES) if os.environ.get("MEMONAUT_CONFIG") or path.is_file() else {}
    return os.environ.get(f"MEMONAUT_{name.upper()}") or file_settings.get(name)


def get_home_directory() -> Path:
    """Return the directory of the user's episodes and downloads: the setting `home`, or the platform's default."""
    return Path(get_setting("home") or user_data_path("memonaut")).expanduser()
