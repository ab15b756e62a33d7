"""The browser as a Gymnasium environment, with its actions, observations and tasks."""

from typing import TYPE_CHECKING

from memonaut.core.errors import BrowserError, InputError, MemonautError, ModelError, StoreError, TaskError
from memonaut.core.lazy_import import create_lazy_getattr
from memonaut.envs.actions import Action
from memonaut.envs.observation import Box, Element, Observation, Segment
from memonaut.envs.security.secret_entry import Secret
from memonaut.envs.tasks import Task

if TYPE_CHECKING:
    from memonaut.envs.annotation import draw_marks
    from memonaut.envs.datasets.loader import load_tasks
    from memonaut.envs.env import BrowserEnv

__all__ = [
    "Action",
    "Box",
    "BrowserEnv",
    "BrowserError",
    "Element",
    "InputError",
    "MemonautError",
    "ModelError",
    "Observation",
    "Secret",
    "Segment",
    "StoreError",
    "Task",
    "TaskError",
    "draw_marks",
    "load_tasks",
]
__getattr__ = create_lazy_getattr(__name__, BrowserEnv="env", draw_marks="annotation", load_tasks="datasets.loader")
