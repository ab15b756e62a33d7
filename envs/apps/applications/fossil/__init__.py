"""Fossil, a version control system with tickets, a wiki and a forum."""

from memonaut.envs.apps.applications.fossil.application import Fossil

APPLICATION = Fossil()
