"""Readers and checkers for task files and public data sets."""
