"""Retrieval of earlier episodes by text and by screenshot."""
