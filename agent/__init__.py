"""Policies, the prompt, and the loop that drives a browser with them."""

from typing import TYPE_CHECKING

from memonaut.agent.types import Decision, Policy, Situation
from memonaut.core.lazy_import import create_lazy_getattr

if TYPE_CHECKING:
    from memonaut.agent.agent import Agent
    from memonaut.agent.policies.endpoint import Endpoint

__all__ = ["Agent", "Decision", "Endpoint", "Policy", "Situation"]
__getattr__ = create_lazy_getattr(__name__, Agent="agent", Endpoint="policies.endpoint")
