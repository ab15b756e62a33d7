"""The helpdesk's login and state."""

from typing import override

from memonaut.envs.apps.applications.helpdesk import browsing_templates, editing_templates
from memonaut.envs.apps.django_project import USER_QUERY, DjangoProject
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.tasks import Script

QUERIES = {
    "tickets": """
        SELECT id, title, queue_id, submitter_email, assigned_to_id, status, on_hold, description, priority, due_date,
            coalesce(resolution, '') AS resolution, kbitem_id, merged_to_id
        FROM helpdesk_ticket
    """,
    # A follow-up without text logs a change to its ticket. The first one repeats the ticket's description.
    "comments": """
        SELECT id, ticket_id, comment, public, coalesce(time_spent, 0) AS time_spent FROM helpdesk_followup
        WHERE (comment != '' OR time_spent > 0) AND title NOT LIKE 'Ticket Opened%'
    """,
    "opening_comments": """
        SELECT id, ticket_id, comment FROM helpdesk_followup WHERE title LIKE 'Ticket Opened%'
    """,
    "copies": "SELECT * FROM helpdesk_ticketcc",
    "dependencies": "SELECT * FROM helpdesk_ticketdependency",
    "checklists": "SELECT * FROM helpdesk_checklist",
    "checklist_templates": "SELECT * FROM helpdesk_checklisttemplate",
    "queues": "SELECT id, title, slug FROM helpdesk_queue",
    "categories": "SELECT id, title, slug FROM helpdesk_kbcategory",
    "articles": "SELECT id, category_id, title, question, answer, votes, recommendations FROM helpdesk_kbitem",
    "saved_queries": "SELECT * FROM helpdesk_savedsearch",
    "ignored_addresses": "SELECT id, name, email_address, keep_in_mailbox FROM helpdesk_ignoreemail",
    "preferences": """
        SELECT user_id, login_view_ticketlist, email_on_ticket_change, email_on_ticket_assign, tickets_per_page,
            use_email_as_submitter, ticket_respond_layout
        FROM helpdesk_usersettings
    """,
    "users": USER_QUERY,
}


class HelpdeskApplication(DjangoProject):
    """The staff pages and the knowledge base of django-helpdesk."""

    name = "helpdesk"
    version = "2.6.4"
    home_path = "/dashboard/"
    queries = QUERIES
    templates = (*browsing_templates.TEMPLATES, *editing_templates.TEMPLATES)

    @override
    def log_in(self, navigator: Navigator) -> Script:
        yield from browsing_templates.submit_login(navigator)
