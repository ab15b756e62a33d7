"""Imports a package's public names on first use, so that a command loads only what it needs."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def create_lazy_getattr(package: str, **modules: str) -> Callable[[str], Any]:
    """Return a module-level `__getattr__` for `package`. `modules` maps each name to the submodule that defines it."""

    def import_name(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return import_name
