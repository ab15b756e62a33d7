"""Seed data for django-helpdesk: an office's queues, staff, tickets and knowledge base."""

from datetime import UTC, datetime, timedelta

from django.contrib.auth.models import User
from django.utils.text import slugify
from helpdesk.models import FollowUp, KBCategory, KBItem, Queue, Ticket

FIRST_TICKET_DATE = datetime(2026, 3, 2, 9, 30, tzinfo=UTC)
QUEUES = ("Hardware", "Software", "Network", "Facilities")
STAFF = (("Dana", "Fischer"), ("Kofi", "Mensah"), ("Lena", "Novak"), ("Ravi", "Patel"))
TICKETS = (  # title, queue, priority, submitter's mailbox, description
    ("Printer jams on duplex", "Hardware", 3, "j.alvarez", "Every second sheet gets stuck in the rear tray."),
    ("Printer out of toner", "Hardware", 4, "beth.cole", "The black cartridge is empty."),
    ("Laptop battery swollen", "Hardware", 1, "h.yilmaz", "The case no longer closes."),
    ("Monitor flickers", "Hardware", 4, "owen.price", "It happens only with the docking station."),
    ("Calendar sync fails", "Software", 3, "s.moreau", "New meetings do not reach my phone."),
    ("Payroll export crashes", "Software", 1, "t.nguyen", "The export stops at the last step."),
    ("Antivirus licence expired", "Software", 2, "carla.ruiz", "A warning appears at each start."),
    ("Calendar invites duplicated", "Software", 5, "w.hughes", "Each invitation arrives twice."),
    ("VPN drops every hour", "Network", 2, "i.petrov", "I have to reconnect by hand."),
    ("Guest wifi unreachable", "Network", 3, "amy.chen", "Visitors cannot see the access point."),
    ("VPN certificate rejected", "Network", 2, "n.osei", "The client reports an unknown issuer."),
    ("Badge reader offline", "Facilities", 2, "m.larsen", "The side entrance does not open."),
    ("Meeting room too cold", "Facilities", 5, "e.walsh", "The thermostat ignores its setting."),
    ("Kitchen tap leaking", "Facilities", 4, "p.sandhu", "Water collects under the sink."),
)
ARTICLES = {  # category: (title, question, answer)
    "Accounts": (
        ("Password expiry", "After how many days does a password expire?", "A password expires after 90 days."),
        ("Account lockout", "For how many minutes is an account locked?", "An account is locked for 25 minutes."),
        ("Mailbox quota", "How many gigabytes can a mailbox hold?", "A mailbox holds 40 gigabytes."),
    ),
    "Equipment": (
        ("Laptop replacement", "After how many months is a laptop replaced?", "Laptops are replaced after 36 months."),
        ("Loan devices", "For how many days can I borrow a device?", "You can borrow a device for 14 days."),
        ("Printing allowance", "How many pages can I print each month?", "You can print 300 pages each month."),
    ),
}


def create_records(administrator):
    """Create all seed records."""
    queues = {
        title: Queue.objects.create(
            title=title, slug=slugify(title), allow_public_submission=True, enable_notifications_on_email_events=True
        )
        for title in QUEUES
    }
    owners = [None, administrator]
    for first_name, last_name in STAFF:
        username = first_name.lower()
        email = f"{username}@example.com"
        user = User.objects.create_user(username, email, first_name=first_name, last_name=last_name, is_staff=True)
        owners.append(user)
    for index, (title, queue, priority, mailbox, description) in enumerate(TICKETS):
        ticket = Ticket.objects.create(
            title=title,
            queue=queues[queue],
            priority=priority,
            submitter_email=f"{mailbox}@example.org",
            description=description,
            assigned_to=owners[index % len(owners)],
        )
        date = FIRST_TICKET_DATE + timedelta(days=2 * index)
        FollowUp.objects.create(ticket=ticket, title="Ticket Opened", date=date, public=True, comment=description)
        Ticket.objects.filter(pk=ticket.pk).update(created=date, modified=date)
    for name, articles in ARTICLES.items():
        description = f"Rules for {name.lower()}."
        category = KBCategory.objects.create(name=name, title=name, slug=slugify(name), description=description)
        for title, question, answer in articles:
            KBItem.objects.create(category=category, title=title, question=question, answer=answer)
