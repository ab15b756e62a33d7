"""Gymnasium spaces for actions and observations, which are typed data rather than arrays."""

from typing import Any, ClassVar

from gymnasium import Space

from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation


class _InstanceSpace[T](Space[T]):
    instance_type: ClassVar[type]

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def contains(self, x: Any) -> bool:
        return isinstance(x, self.instance_type)

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class ActionSpace(_InstanceSpace[Action]):
    """The space of all `Action` instances."""

    instance_type = Action

    def sample(self, mask: Any = None, probability: Any = None) -> Action:
        """Return a random scroll, the one kind of action that is safe on any page. The arguments are ignored."""
        return Action("scroll", value=str(self.np_random.choice(["up", "down", "left", "right"])))


class ObservationSpace(_InstanceSpace[Observation]):
    """The space of all `Observation` instances."""

    instance_type = Observation

    def sample(self, mask: Any = None, probability: Any = None) -> Observation:
        """Return an empty observation with a random URL. The arguments are ignored."""
        return Observation(f"about:blank#{self.np_random.integers(1 << 30)}")
