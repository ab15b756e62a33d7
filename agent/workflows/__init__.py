"""Workflows: a verified episode, repeated with another task's values and no model. See docs/workflows.md."""
