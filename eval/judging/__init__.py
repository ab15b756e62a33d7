"""Model judges for tasks that have no checker."""
