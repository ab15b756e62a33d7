"""Running many tasks, scoring them, replaying episodes, and timing the parts."""

from typing import TYPE_CHECKING

from memonaut.core.lazy_import import create_lazy_getattr

if TYPE_CHECKING:
    from memonaut.eval.judging.runner import judge
    from memonaut.eval.results.export import export
    from memonaut.eval.runner import evaluate

__all__ = ["evaluate", "export", "judge"]
__getattr__ = create_lazy_getattr(__name__, evaluate="runner", export="results.export", judge="judging.runner")
