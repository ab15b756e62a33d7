"""The episode store, its derived indexes, and import and export."""
