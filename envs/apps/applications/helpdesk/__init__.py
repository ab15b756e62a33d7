"""The helpdesk application."""

from memonaut.envs.apps.applications.helpdesk.application import HelpdeskApplication

APPLICATION = HelpdeskApplication()
