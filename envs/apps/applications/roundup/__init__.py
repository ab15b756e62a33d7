"""Roundup, an issue tracker. A test application: never train or tune on it."""

from memonaut.envs.apps.applications.roundup.application import RoundupApplication

APPLICATION = RoundupApplication()
