"""The task templates of Trac."""

from memonaut.envs.apps.applications.trac import project_templates, reading_templates, ticket_templates

TEMPLATES = (
    reading_templates.log_in,
    reading_templates.open_ticket,
    reading_templates.search_project,
    reading_templates.filter_milestone_tickets,
    reading_templates.sort_active_tickets,
    reading_templates.get_ticket_field,
    reading_templates.get_environment_detail,
    ticket_templates.create_ticket,
    ticket_templates.comment_on_ticket,
    ticket_templates.edit_ticket_field,
    ticket_templates.close_ticket,
    ticket_templates.close_missing_ticket,
    ticket_templates.create_follow_up_ticket,
    ticket_templates.comment_with_build,
    project_templates.create_component,
    project_templates.delete_record,
    project_templates.delete_missing_milestone,
)
