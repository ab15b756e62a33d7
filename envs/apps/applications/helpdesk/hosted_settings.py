"""Settings for django-helpdesk."""

from hosted_django_settings import *  # noqa: F403
from hosted_django_settings import DJANGO_APPS, DJANGO_MIDDLEWARE, build_templates_setting

INSTALLED_APPS = [*DJANGO_APPS, "django.contrib.sites", "django.contrib.humanize", "rest_framework", "helpdesk"]
MIDDLEWARE = DJANGO_MIDDLEWARE
TEMPLATES = build_templates_setting()
SITE_ID = 1
LOGIN_URL = "/login/"
LOGIN_REDIRECT_URL = "/dashboard/"
HELPDESK_TEAMS_MODE_ENABLED = False
HELPDESK_USE_CDN = False
HELPDESK_TICKETS_TIMELINE_ENABLED = False  # its script loads remote fonts
HELPDESK_REDIRECT_TO_LOGIN_BY_DEFAULT = True
