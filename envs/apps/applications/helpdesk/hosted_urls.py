"""The helpdesk, without Django's admin site."""

from django.http import HttpResponseNotFound
from django.urls import include, path

# The system settings page reverses these names, and fails to render without them.
ADMIN_MODELS = (
    "helpdesk_queue",
    "helpdesk_presetreply",
    "helpdesk_kbcategory",
    "helpdesk_kbitem",
    "helpdesk_emailtemplate",
    "auth_user",
)


def report_disabled_admin(request):
    """Return a 404 response for a link to the admin site."""
    return HttpResponseNotFound("The admin site is not enabled.")


admin_patterns = [path(f"{model}/", report_disabled_admin, name=f"{model}_changelist") for model in ADMIN_MODELS]
urlpatterns = [path("admin/", include((admin_patterns, "admin"))), path("", include("helpdesk.urls"))]
