"""The run directory, its metrics, the report and exports."""
