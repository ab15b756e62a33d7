"""The write check: whether a request changes something, and whether the task requests that change."""
