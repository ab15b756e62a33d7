"""Settings for Wagtail, with the page type that `wagtail start` generates."""

import sys
from pathlib import Path

from hosted_django_settings import *  # noqa: F403
from hosted_django_settings import DJANGO_APPS, DJANGO_MIDDLEWARE, build_templates_setting

PROJECT_DIRECTORY = Path(sys.prefix) / "website"
sys.path.append(str(PROJECT_DIRECTORY))

INSTALLED_APPS = [
    "home",
    "wagtail.contrib.redirects",
    "wagtail.embeds",
    "wagtail.sites",
    "wagtail.users",
    "wagtail.documents",
    "wagtail.images",
    "wagtail.search",
    "wagtail.admin",
    "wagtail",
    "modelcluster",
    "taggit",
    "django_filters",
    *DJANGO_APPS,
]
MIDDLEWARE = [*DJANGO_MIDDLEWARE, "wagtail.contrib.redirects.middleware.RedirectMiddleware"]
TEMPLATES = build_templates_setting(directories=[PROJECT_DIRECTORY / "website" / "templates"])
WAGTAIL_SITE_NAME = "Harbour Museum"
WAGTAILADMIN_BASE_URL = "http://127.0.0.1"
WAGTAIL_ENABLE_UPDATE_CHECK = False
WAGTAIL_ENABLE_WHATS_NEW_BANNER = False
WAGTAIL_GRAVATAR_PROVIDER_URL = None
WAGTAILEMBEDS_FINDERS = []
WAGTAIL_AUTOSAVE_INTERVAL = 0  # a timer would make the stored revisions depend on the agent's speed
WAGTAIL_EDITING_SESSION_PING_INTERVAL = 0
WAGTAILREDIRECTS_AUTO_CREATE = False
