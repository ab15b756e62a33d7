"""The Django settings that each application's `hosted_settings.py` extends."""

import os
from pathlib import Path

DATABASE_FILE = Path(os.environ["PROJECT_DATABASE"])
SECRET_KEY = "loopback-only-project-with-disposable-data"
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = "hosted_urls"
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATABASE_FILE,
        "OPTIONS": {"init_command": "PRAGMA synchronous = OFF", "transaction_mode": "IMMEDIATE"},
    }
}
CACHES = {"default": {"BACKEND": "django.core.cache.backends.dummy.DummyCache"}}  # a cache would survive a reset
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
MAILERS = {"default": {"BACKEND": "django.core.mail.backends.dummy.EmailBackend"}}
STATIC_URL = "/static/"
MEDIA_URL = "/media/"
MEDIA_ROOT = DATABASE_FILE.parent / "media"
# The browser must not request a CDN. Oscar then loads its own copy of jQuery.
SECURE_CSP = {"default-src": ["'self'", "'unsafe-inline'", "'unsafe-eval'", "data:", "blob:"]}
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 86400
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"console": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["console"], "level": "ERROR"},
}
DJANGO_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
]
DJANGO_MIDDLEWARE = [
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]


def build_templates_setting(context_processors=(), directories=()):
    """Return the `TEMPLATES` setting, with `context_processors` after Django's own."""
    django_processors = [
        "django.template.context_processors.request",
        "django.template.context_processors.i18n",
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages",
    ]
    backend = {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": list(directories),
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": [*django_processors, *context_processors]},
    }
    return [backend]
