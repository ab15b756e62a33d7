"""Dialects: the prompt format and the reply parser of each model family."""

import re

from memonaut.agent.dialects.compact import CompactDialect
from memonaut.agent.dialects.fara import FaraDialect
from memonaut.agent.dialects.generic import GenericDialect
from memonaut.agent.dialects.native import OwnDialect
from memonaut.agent.dialects.protocol import Dialect
from memonaut.agent.dialects.ui_tars import UiTarsDialect

__all__ = [
    "DIALECTS",
    "CompactDialect",
    "Dialect",
    "FaraDialect",
    "GenericDialect",
    "OwnDialect",
    "UiTarsDialect",
    "select_dialect",
]

_BUILT_IN: tuple[Dialect, ...] = (OwnDialect(), CompactDialect(), GenericDialect(), FaraDialect(), UiTarsDialect())
DIALECTS = {dialect.name: dialect for dialect in _BUILT_IN}
# Versions before 1.5 use other coordinate scales.
_MODEL_NAME_PATTERNS = {"fara": r"fara[\W_]?1[\W_]?5", "ui-tars": r"ui[\W_]?tars[\W_]?1[\W_]?5"}


def select_dialect(model_name: str) -> Dialect:
    """Return the dialect of the model family that `model_name` names, or else the generic dialect."""
    for dialect_name, pattern in _MODEL_NAME_PATTERNS.items():
        if re.search(pattern, model_name, re.IGNORECASE):
            return DIALECTS[dialect_name]
    return DIALECTS[GenericDialect.name]
