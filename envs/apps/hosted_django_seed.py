"""Creates the administrator and the application's seed data. Arguments: USERNAME EMAIL PASSWORD."""

import sys
from importlib import import_module

import django
from django.contrib.auth import get_user_model
from django.db import transaction


def seed_database(username, email, password):
    """Create the administrator, and pass it to the application's `create_records`."""
    django.setup()
    with transaction.atomic():
        users = get_user_model().objects
        administrator = users.create_superuser(username, email, password, first_name="Alex", last_name="Morgan")
        import_module("hosted_seed").create_records(administrator)


if __name__ == "__main__":
    seed_database(*sys.argv[1:])
