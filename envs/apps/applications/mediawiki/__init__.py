"""MediaWiki, a wiki engine (GPL-2.0-or-later)."""

from memonaut.envs.apps.applications.mediawiki.application import MediaWiki

APPLICATION = MediaWiki()
