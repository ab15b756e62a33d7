"""The shipped weights. `make checkpoints` trains them again."""

from pathlib import Path

POLICY = Path(__file__).parent / "policy"
RANKER = Path(__file__).parent / "ranker"
COMPRESSOR = Path(__file__).parent / "compressor"
CONTROLS = {mode: COMPRESSOR.with_name(mode) for mode in ("fixed", "task-only")}
LOCATOR, PIXELS_ONLY = (COMPRESSOR.with_name(name) for name in ("locator", "pixels-only"))
