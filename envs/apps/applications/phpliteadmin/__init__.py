"""phpLiteAdmin, a web interface to SQLite databases."""

from memonaut.envs.apps.applications.phpliteadmin.application import PhpLiteAdmin

APPLICATION = PhpLiteAdmin()
