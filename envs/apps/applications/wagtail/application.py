"""Wagtail's installation, login and state."""

from pathlib import Path
from typing import override

from memonaut.envs.apps.applications.wagtail import page_templates, settings_templates
from memonaut.envs.apps.django_project import USER_QUERY, DjangoProject
from memonaut.envs.apps.installation import get_python, run_command
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.tasks import Script

QUERIES = {
    # `draft_*` come from the latest revision, so that an unpublished edit is a change and a repeated save is not.
    "pages": """
        SELECT page.id, page.title, page.slug, page.live, page.locked, page.seo_title, page.search_description,
            page.show_in_menus, page.depth, parent.id AS parent_id, page.draft_title,
            coalesce(revision.content ->> 'slug', page.slug) AS draft_slug,
            coalesce(revision.content ->> 'seo_title', page.seo_title) AS draft_seo_title,
            coalesce(revision.content ->> 'search_description', page.search_description) AS draft_description,
            coalesce(revision.content ->> 'show_in_menus', page.show_in_menus) AS draft_show_in_menus,
            revision.content ->> 'go_live_at' AS go_live_at, revision.content ->> 'expire_at' AS expire_at
        FROM wagtailcore_page page
        LEFT JOIN wagtailcore_page parent ON parent.path = substr(page.path, 1, length(page.path) - 4)
        LEFT JOIN wagtailcore_revision revision ON revision.id = page.latest_revision_id
    """,
    "users": USER_QUERY,
    "memberships": "SELECT user_id || '/' || group_id AS id, user_id, group_id FROM auth_user_groups",
    "groups": "SELECT * FROM auth_group",
    "group_permissions": "SELECT group_id || '/' || permission_id FROM auth_group_permissions",
    "page_permissions": "SELECT * FROM wagtailcore_grouppagepermission",
    "collection_permissions": "SELECT * FROM wagtailcore_groupcollectionpermission",
    "redirects": """
        SELECT id, old_path, redirect_link, redirect_page_id, is_permanent, site_id FROM wagtailredirects_redirect
    """,
    "collections": """
        SELECT child.id, child.name, child.depth, parent.id AS parent_id FROM wagtailcore_collection child
        LEFT JOIN wagtailcore_collection parent ON parent.path = substr(child.path, 1, length(child.path) - 4)
    """,
    "sites": "SELECT * FROM wagtailcore_site",
    "comments": "SELECT id, page_id, text, resolved_by_id FROM wagtailcore_comment",
    "page_restrictions": "SELECT * FROM wagtailcore_pageviewrestriction",
    "collection_restrictions": "SELECT * FROM wagtailcore_collectionviewrestriction",
    "workflows": "SELECT * FROM wagtailcore_workflow",
    "workflow_tasks": "SELECT * FROM wagtailcore_task",
    "workflow_states": "SELECT id, status FROM wagtailcore_workflowstate",
    "api_tokens": "SELECT id FROM wagtailcore_apitoken",
    "documents": "SELECT id, title FROM wagtaildocs_document",
    "images": "SELECT id, title FROM wagtailimages_image",
    # Wagtail creates a profile on first use, so a missing one counts as the defaults.
    "preferences": """
        SELECT auth_user.id, coalesce(theme, 'system') AS theme, coalesce(density, 'default') AS density,
            coalesce(contrast, 'system') AS contrast, coalesce(preferred_language, '') AS language,
            coalesce(current_time_zone, '') AS time_zone, coalesce(keyboard_shortcuts, 1) AS keyboard_shortcuts,
            coalesce(submitted_notifications, 1) AS submitted, coalesce(approved_notifications, 1) AS approved,
            coalesce(rejected_notifications, 1) AS rejected, coalesce(updated_comments_notifications, 1) AS comments
        FROM auth_user LEFT JOIN wagtailusers_userprofile ON user_id = auth_user.id
    """,
}


class WagtailApplication(DjangoProject):
    """The admin of a site that `wagtail start` generates."""

    name = "wagtail"
    version = "8.1.1"
    home_path = "/admin/"
    queries = QUERIES
    templates = (*page_templates.TEMPLATES, *settings_templates.TEMPLATES)

    @override
    def generate_sources(self, software_directory: Path) -> None:
        command = [str(get_python(software_directory)), "-m", "wagtail.bin.wagtail", "start", "website"]
        run_command(command, software_directory)

    @override
    def log_in(self, navigator: Navigator) -> Script:
        yield from settings_templates.submit_login(navigator)
