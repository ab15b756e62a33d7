"""Implementations of the `Policy` protocol."""
