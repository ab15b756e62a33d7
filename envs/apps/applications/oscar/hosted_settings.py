"""Settings for Oscar, as its installation guide gives them."""

import oscar
from hosted_django_settings import *  # noqa: F403
from hosted_django_settings import DATABASE_FILE, DJANGO_MIDDLEWARE, build_templates_setting
from oscar.defaults import *  # noqa: F403

INSTALLED_APPS = [name for name in oscar.INSTALLED_APPS if name != "django.contrib.admin"] + ["sorl.thumbnail"]
MIDDLEWARE = [
    *DJANGO_MIDDLEWARE,
    "oscar.apps.basket.middleware.BasketMiddleware",
    "django.contrib.flatpages.middleware.FlatpageFallbackMiddleware",
]
TEMPLATES = build_templates_setting(
    [
        "oscar.apps.search.context_processors.search_form",
        "oscar.apps.checkout.context_processors.checkout",
        "oscar.apps.communication.notifications.context_processors.notifications",
        "oscar.core.context_processors.metadata",
    ]
)
SITE_ID = 1
AUTHENTICATION_BACKENDS = ["oscar.apps.customer.auth_backends.EmailBackend"]
LOGIN_REDIRECT_URL = "/"
HAYSTACK_CONNECTIONS = {
    "default": {"ENGINE": "haystack.backends.whoosh_backend.WhooshEngine", "PATH": str(DATABASE_FILE.parent / "index")}
}
HAYSTACK_SIGNAL_PROCESSOR = "haystack.signals.RealtimeSignalProcessor"
LANGUAGE_CODE = "en-gb"
OSCAR_MODERATE_REVIEWS = True
OSCAR_INITIAL_ORDER_STATUS = "Pending"
OSCAR_INITIAL_LINE_STATUS = "Pending"
OSCAR_ORDER_STATUS_PIPELINE = {
    "Pending": ("Being processed", "Cancelled"),
    "Being processed": ("Complete", "Cancelled"),
    "Complete": (),
    "Cancelled": (),
}
