"""Forgetting in the store: planning a deletion, and executing the plan. train/unlearn.py treats weights."""

from memonaut.memory.forgetting.deletion import execute_plan
from memonaut.memory.forgetting.plan_builder import Plan
from memonaut.memory.forgetting.planner import plan

__all__ = ["Plan", "execute_plan", "plan"]
