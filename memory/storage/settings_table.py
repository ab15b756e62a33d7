"""The tables `settings` and `models`: a store's size limits, and the models that it was migrated to."""

from collections.abc import Mapping

from memonaut.core.errors import InputError
from memonaut.memory.storage.database import Database

DEFAULT_SETTINGS = {
    "full_size": 50,  # the newest episodes that do not age
    "cache_mb": 1000,  # the size limit of the encoding cache
}
MAX_SETTING_VALUE = 999_999_999


def validate_settings(settings: Mapping[str, int]) -> None:
    """Raise `InputError` if `settings` has an unknown name or a value outside 0 to `MAX_SETTING_VALUE`."""
    for name, value in settings.items():
        if name not in DEFAULT_SETTINGS:
            raise InputError(f"{name!r} is an unknown setting. The settings are {' and '.join(DEFAULT_SETTINGS)}.")
        if not 0 <= value <= MAX_SETTING_VALUE:
            raise InputError(f"{name} must be from 0 to {MAX_SETTING_VALUE:,}, got {value}.")


class SettingsTable:
    """Reads and writes a store's settings and model names."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_configured_values(self) -> dict[str, int]:
        """Return only the settings that the user has set."""
        return {row["name"]: row["value"] for row in self._database.query_rows("SELECT * FROM settings")}

    def get_values(self) -> dict[str, int]:
        """Return every setting, with its default unless the user has set it."""
        return DEFAULT_SETTINGS | self.get_configured_values()

    def set_values(self, settings: Mapping[str, int]) -> None:
        """Store `settings`. Raises `InputError`, and stores none, if `validate_settings` rejects one."""
        validate_settings(settings)
        self._database.write_rows("INSERT OR REPLACE INTO settings VALUES (?, ?)", settings.items())

    def reset_value(self, name: str) -> None:
        """Restore the default of the setting `name`."""
        self._database.write_row("DELETE FROM settings WHERE name = ?", [name])

    def get_models(self) -> dict[str, str]:
        """Return the names of the models that the store was last migrated to, by role."""
        return {row["role"]: row["name"] for row in self._database.query_rows("SELECT * FROM models")}

    def set_models(self, models: Mapping[str, str]) -> None:
        """Store the model names in `models`, by role."""
        self._database.write_rows("INSERT OR REPLACE INTO models VALUES (?, ?)", models.items())
