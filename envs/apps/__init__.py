"""The `apps` suite: tasks on real, unmodified web applications."""
