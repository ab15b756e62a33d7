"""DokuWiki, a flat-file wiki. A test application: never train or tune on it."""

from memonaut.envs.apps.applications.dokuwiki.application import DokuWikiApplication

APPLICATION = DokuWikiApplication()
