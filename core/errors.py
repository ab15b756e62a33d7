"""The errors that Memonaut raises for expected failures. Each message gives the cause and the next step."""

import logging

log = logging.getLogger("memonaut")
log.addHandler(logging.NullHandler())  # silent unless the program configures logging


class MemonautError(Exception):
    """Any error that a user can act on."""


class InputError(MemonautError, ValueError):
    """An argument, URL or file that can't be used."""


class BrowserError(MemonautError):
    """The browser is missing or has failed. After a failure, `reset()` starts a new one."""


class ActionError(MemonautError):
    """An action that failed on the page. Callers see it as `obs.error`, never as an exception."""


class TaskError(MemonautError):
    """An exception in a task's own `setup` or `check`. It is the task's error, not the agent's failure."""


class ModelError(MemonautError):
    """A model or checkpoint that can't be loaded, or that doesn't fit the others."""


class PolicyError(ModelError):
    """A policy's server that gives no usable answer. It ends the episode with the status `error`."""


class DeadlineError(PolicyError):
    """A request to a policy's server that was cancelled because the episode's `max_seconds` elapsed."""


class StepTimeoutError(MemonautError):
    """A browser step that was cancelled because the episode's `max_seconds` elapsed."""


class StoreError(MemonautError):
    """The episode store can't be read or written."""
