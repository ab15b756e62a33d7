"""Trac, a project tracker with tickets, milestones and a wiki."""

from memonaut.envs.apps.applications.trac.application import Trac

APPLICATION = Trac()
