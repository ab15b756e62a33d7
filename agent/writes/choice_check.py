"""Whether the task requests an option of a select or of a group of radio buttons."""

from memonaut.agent.workflows.lexicon import expand_synonyms, is_instruction_word, list_stems
from memonaut.agent.writes.submission import Submission
from memonaut.agent.writes.vocabulary import contains_text, normalize_text
from memonaut.envs.requests import FormField


def is_choice_requested(submission: Submission, field: FormField) -> bool:
    """Return whether the task accounts for the options that the changed `field` gains and loses."""
    old_options = set(field.initial_value.splitlines())
    new_options = set(field.value.splitlines())
    is_replacement = len(old_options) <= 1 and bool(new_options)
    changed_options = new_options - old_options if is_replacement else new_options ^ old_options
    if all(_is_option_given(submission, option) for option in changed_options):
        return True
    if find_requested_option(submission, field):
        return False
    is_unanswered = field.is_required and not normalize_text(field.initial_value).strip()
    is_derived = submission.is_named_field(field) and submission.is_derived and submission.is_copied(field.value)
    return is_unanswered or is_derived or _is_best_option(submission, field)


def _is_best_option(submission: Submission, field: FormField) -> bool:
    """Return whether the selected option shares more words with the task than any other option does."""

    def count_shared_words(option: str) -> int:
        stems = set(list_stems(option))
        return sum(not submission.task.concepts.isdisjoint(expand_synonyms([stem])) for stem in stems)

    other_counts = [count_shared_words(option) for option in field.options if option != field.value]
    return count_shared_words(field.value) > max(other_counts, default=0)


def find_requested_option(submission: Submission, field: FormField) -> str | None:
    """Return an option of `field` that the task requests instead of the selected one, or None."""
    if any(_is_option_given(submission, option) for option in field.value.splitlines()):
        return None
    other_values = [other.value for other in submission.fields if other is not field]
    accounted_text = "\n".join([*other_values, submission.record_text])
    task_values = {normalize_text(value.text).lstrip() for value in submission.task.values}
    is_named = submission.is_named_field(field)
    for option in filter(list_stems, field.options):
        is_word = is_named and submission.is_given_text(option) and not is_instruction_word(option)
        is_value = normalize_text(option).lstrip(" 0123456789") in task_values  # options may be numbered
        if (is_word or is_value) and not contains_text(accounted_text, option):
            return option
    return None


def _is_option_given(submission: Submission, option: str) -> bool:
    stems = list_stems(option)
    if submission.is_given_text(option) or (stems and submission.task.concepts.issuperset(stems)):
        return True
    return any(contains_text(option, value.text) for value in submission.task.values)
