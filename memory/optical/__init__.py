"""Optical recall: locating and restoring evidence from earlier screenshots."""
