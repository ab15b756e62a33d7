"""Adapting the selected dialect to the user's settings."""

import re
from dataclasses import replace

from memonaut.agent.dialects.fara import FaraDialect
from memonaut.agent.dialects.generic import GenericDialect
from memonaut.agent.dialects.protocol import Dialect
from memonaut.agent.dialects.ui_tars import UiTarsDialect
from memonaut.core.errors import InputError, log

FAMILY_PATTERNS = {"fara": r"(?<![a-z])fara(?![a-z])", "ui-tars": r"ui[\W_]?tars"}


def warn_on_generic_fallback(model_name: str, dialect: Dialect) -> None:
    """Log a warning if `dialect` is the generic one although `model_name` suggests a Fara or UI-TARS model."""
    for family, pattern in FAMILY_PATTERNS.items():
        if isinstance(dialect, GenericDialect) and re.search(pattern, model_name, re.IGNORECASE):
            log.warning(
                "%s gets the generic dialect, which it was not trained in. If it is version 1.5, pass --dialect %s. "
                "Other versions use other coordinate scales.",
                model_name,
                family,
            )


def replace_system_prompt(dialect: Dialect | None, system_prompt: str | None) -> Dialect | None:
    """Return `dialect` with `system_prompt` as its instructions, or unchanged if that is None."""
    if system_prompt is None:
        return dialect
    if not system_prompt.strip():
        raise InputError("system_prompt is empty.")
    if not isinstance(dialect, GenericDialect | FaraDialect | UiTarsDialect):
        name = dialect.name if dialect else None
        raise InputError(f"system_prompt requires the dialect generic, fara or ui-tars, got {name!r}.")
    return replace(dialect, system=system_prompt)
