"""The task templates of Fossil."""

from memonaut.envs.apps.applications.fossil import admin_templates, content_templates, reading_templates

TEMPLATES = (
    reading_templates.log_in,
    reading_templates.open_wiki_page,
    reading_templates.search_section,
    reading_templates.sort_report,
    reading_templates.get_ticket_field,
    reading_templates.get_user_contact,
    content_templates.create_ticket,
    content_templates.edit_ticket_field,
    content_templates.edit_missing_ticket,
    content_templates.reply_to_thread,
    content_templates.reply_with_contact,
    content_templates.create_regression_ticket,
    admin_templates.create_user,
    admin_templates.delete_user,
    admin_templates.delete_missing_user,
    admin_templates.edit_project_description,
)
