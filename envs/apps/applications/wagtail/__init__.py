"""The wagtail application."""

from memonaut.envs.apps.applications.wagtail.application import WagtailApplication

APPLICATION = WagtailApplication()
