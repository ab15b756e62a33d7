"""Shaarli, a bookmark manager (zlib licence)."""

from memonaut.envs.apps.applications.shaarli.application import Shaarli

APPLICATION = Shaarli()
