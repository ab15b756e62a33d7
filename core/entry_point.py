"""The entry point that every command shares: logging, signals and exit statuses."""

import gc
import logging
import signal
import sys
from collections.abc import Callable

from memonaut.core.errors import MemonautError, log

GC_THRESHOLD = 100_000  # allocations. At the default, collection takes a quarter of torch's import time


def run_program(main: Callable[[], object]) -> None:
    """Run `main` as a command. Print a `MemonautError` and exit with 2, or exit with 130 on Ctrl-C or SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(GC_THRESHOLD)
    log.addHandler(logging.StreamHandler())
    try:
        main()
    except MemonautError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("Interrupted. What was recorded is kept.", file=sys.stderr)
        sys.exit(130)
