"""The syntax by which a task or a policy names a secret: `{{name}}`."""

import re
from collections.abc import Collection

from memonaut.core.errors import InputError

PLACEHOLDER = re.compile(r"\{\{([\w-]+)\}\}")
ESCAPED_PLACEHOLDER = re.compile(rf"\\({PLACEHOLDER.pattern})")  # stands for the braces and the name as text


def format_placeholder(name: str) -> str:
    """Return `{{name}}`."""
    return "{{" + name + "}}"


def describe_undeclared_secret(name: str) -> str:
    """Return the error message for a placeholder whose `name` is no secret's."""
    placeholder = format_placeholder(name)
    return (
        f"{placeholder} is not a declared secret. Declare it with --secret {name}@SITE or `secrets`, "
        f"or write \\{placeholder} in the task to type it as text."
    )


def check_placeholders(task: str, secret_names: Collection[str]) -> None:
    """Raise `InputError` if `task` has an unescaped placeholder that is not among `secret_names`."""
    for name in PLACEHOLDER.findall(ESCAPED_PLACEHOLDER.sub("", task)):
        if name not in secret_names:
            raise InputError(describe_undeclared_secret(name))
