"""Runs the module that the first argument names, with the `sqlite3` attributes that Trac 1.6 reads at import."""

import gc
import runpy
import sqlite3
import sys
from functools import partial

if __name__ == "__main__":
    # Python 3.14 removed both. These are their last values.
    sqlite3.version = "2.6.0"
    sqlite3.version_info = (2, 6, 0)
    # Trac runs a full collection after each request, which takes longer than serving a static file.
    gc.collect = partial(gc.collect, 0)
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
