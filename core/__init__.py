"""Errors, settings, files, devices and checkpoints, which every other package uses."""
