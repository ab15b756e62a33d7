"""The oscar application."""

from memonaut.envs.apps.applications.oscar.application import OscarApplication

APPLICATION = OscarApplication()
