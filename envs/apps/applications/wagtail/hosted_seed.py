"""Seed data for Wagtail: a museum's pages, staff, redirects and collections."""

from django.contrib.auth.models import Group, User
from django.utils.text import slugify
from home.models import HomePage
from wagtail.contrib.redirects.models import Redirect
from wagtail.models import Collection, Site

SECTIONS = {
    "Exhibitions": ("Lighthouse Keepers", "Maps of the North Sea", "Shipwreck Treasures", "Shipwreck Stories"),
    "Events": ("Family Craft Day", "Late Night Opening", "Sea Shanty Concert", "Winter Lecture Series"),
    "Visit": ("Opening Hours", "Tickets and Prices", "Getting Here", "Accessibility"),
    "Learning": ("School Workshops", "School Resources", "Research Library", "Summer Camp"),
}
DRAFT_TITLES = ("Shipwreck Stories", "Winter Lecture Series", "Accessibility", "Summer Camp", "Late Night Opening")
USERS = (
    ("pnair", "Priya", "Nair", "priya@example.org", "Editors"),
    ("tbecker", "Tomas", "Becker", "tomas.b@example.com", "Moderators"),
    ("glindqvist", "Greta", "Lindqvist", "greta.l@example.net", "Editors"),
    ("okafor", "Samuel", "Okafor", "s.okafor@example.org", "Curators"),
    ("mrossi", "Marta", "Rossi", "marta.r@example.com", "Volunteers"),
    ("lucar", "Luca", "Rossi", "luca1984@example.net", "Curators"),
    ("hsato", "Hana", "Sato", "hana.s@example.org", "Volunteers"),
    ("dwhitfield", "Daniel", "Whitfield", "dan.w@example.com", "Moderators"),
)
EMPTY_GROUPS = ("Interns", "Translators", "Trustees")
REDIRECTS = {
    "/annual-report": "https://example.org/reports/latest",
    "/donate": "https://example.org/giving",
    "/gift-shop": "https://example.com/store",
    "/jobs": "https://example.net/careers",
    "/membership": "https://example.org/friends",
    "/newsletter": "https://example.net/subscribe",
    "/podcast": "https://example.com/audio",
}
COLLECTIONS = ("Archive Photos", "Brochures", "Floor Plans", "Logos", "Press Kits", "Press Photos")


def create_page(parent, title, administrator):
    """Return a new child of `parent`, which is published unless `title` is in `DRAFT_TITLES`."""
    page = parent.add_child(instance=HomePage(title=title, slug=slugify(title), owner=administrator, live=False))
    revision = page.save_revision(user=administrator)
    if title not in DRAFT_TITLES:
        revision.publish(user=administrator)
    page.refresh_from_db()
    return page


def create_records(administrator):
    """Create all seed records."""
    Site.objects.update(hostname="127.0.0.1", site_name="Harbour Museum")
    home_page = HomePage.objects.get()
    for section_title, titles in SECTIONS.items():
        section = create_page(home_page, section_title, administrator)
        for title in titles:
            create_page(section, title, administrator)
    for username, first_name, last_name, email, group_name in USERS:
        user = User.objects.create_user(username, email, first_name=first_name, last_name=last_name)
        group, _ = Group.objects.get_or_create(name=group_name)
        user.groups.add(group)
    for name in EMPTY_GROUPS:
        Group.objects.create(name=name)
    for old_path, link in REDIRECTS.items():
        Redirect.objects.create(old_path=old_path, redirect_link=link)
    for name in COLLECTIONS:
        Collection.get_first_root_node().add_child(name=name)
