"""The group `plain`: short tasks that need no memory."""

from memonaut.envs.actions import Action
from memonaut.envs.experts import click_element, find_element, has_element
from memonaut.envs.tasks import Observe, Script
from memonaut.envs.trails.pages import Link
from memonaut.envs.trails.sampler import WordSampler
from memonaut.envs.trails.site import Site
from memonaut.envs.trails.task_spec import DONE, TaskSpec, create_final_checker, submit_form

TARGET_RECORD_COUNT = 8  # tasks are about the first records only


def _submit_search(site: Site, observe: Observe, query: str) -> Script:
    yield Action("type", find_element(observe(), site.theme.search_field, "searchbox", "textbox").id, query)
    yield Action("press", value="Enter")


def _open_record(site: Site, observe: Observe, record: Link) -> Script:
    if not has_element(observe, record.text):
        yield from _submit_search(site, observe, site.format_record_name(record).removeprefix("the "))
    yield click_element(observe, record.text, "link")


def _generate_search(site: Site, rng: WordSampler) -> TaskSpec:
    query = rng.choice(
        [
            *rng.sample_word_pairs("first", "second", 1),
            rng.sample_word("second"),
            rng.sample_word("thing"),
            rng.sample_word("town"),
        ]
    )

    def run_expert(observe: Observe) -> Script:
        yield from _submit_search(site, observe, query)
        yield DONE

    checker = create_final_checker(lambda _: (site.visit.query or "").lower() == query.lower())
    return TaskSpec(
        "search", lambda wording_rng: wording_rng.sample_sentence("task_search", query=query), checker, run_expert
    )


def _generate_lookup(site: Site, rng: WordSampler) -> TaskSpec:
    record = rng.choice(site.records[:TARGET_RECORD_COUNT])
    facts = site.pages[record.path].facts
    prose_answers = site.prose_answers.get(record.path, {})
    key = rng.choice([*prose_answers, *prose_answers, *facts, site.headline_key])  # repeated keys are more likely
    expected = (facts | prose_answers)[key]

    def run_expert(observe: Observe) -> Script:
        yield from _open_record(site, observe, record)
        yield Action("answer", value=expected)

    def sample_instruction(wording_rng: WordSampler) -> str:
        if key in prose_answers:
            return key
        return wording_rng.sample_sentence("task_lookup", key=key.lower(), item=site.format_record_name(record))

    return TaskSpec("lookup", sample_instruction, create_final_checker(lambda answer: answer == expected), run_expert)


def _generate_record_action(site: Site, rng: WordSampler) -> TaskSpec:
    record = rng.choice(site.records[:TARGET_RECORD_COUNT])
    record_name = site.format_record_name(record)

    def run_expert(observe: Observe) -> Script:
        yield from _open_record(site, observe, record)
        yield click_element(observe, site.action_label, "button")
        yield DONE

    checker = create_final_checker(lambda _: [path for path, _ in site.visit.posts] == [record.path])
    return TaskSpec(
        "act", lambda wording_rng: wording_rng.sample_sentence("task_act", item=record_name), checker, run_expert
    )


def _generate_edit(site: Site, rng: WordSampler) -> TaskSpec:
    record = rng.choice(site.records[:TARGET_RECORD_COUNT])
    path = record.path.replace("item", "edit")
    form = site.pages[path].form
    assert form
    target = rng.choice(form.fields)
    value = target.initial_value
    while value == target.initial_value:
        value = rng.choice(target.options) if target.options else rng.sample_value(site.field_categories[target.label])
    expected_values = {field.label: field.initial_value for field in form.fields} | {target.label: value}

    def run_expert(observe: Observe) -> Script:
        yield from _open_record(site, observe, record)
        yield click_element(observe, site.edit_label, "link")
        yield from submit_form(observe, form, {target.label: value})
        yield DONE

    def sample_instruction(wording_rng: WordSampler) -> str:
        return wording_rng.sample_sentence(
            "task_edit", key=target.label.lower(), item=site.format_record_name(record), value=value
        )

    checker = create_final_checker(lambda _: site.visit.posts == [(path, expected_values)])
    return TaskSpec("edit", sample_instruction, checker, run_expert)


def _generate_navigation(site: Site, rng: WordSampler) -> TaskSpec:
    topic = rng.choice(site.topics)

    def run_expert(observe: Observe) -> Script:
        if not has_element(observe, topic.text):
            yield Action("scroll", value="down")
        yield click_element(observe, topic.text, "link")
        yield DONE

    checker = create_final_checker(lambda _: site.visit.path == topic.path)
    return TaskSpec(
        "open", lambda wording_rng: wording_rng.sample_sentence("task_open", topic=topic.text), checker, run_expert
    )


def _generate_contact(site: Site, rng: WordSampler) -> TaskSpec:
    form = site.pages["contact"].form
    assert form
    values = {field.label: rng.sample_value(site.field_categories[field.label]) for field in form.fields}

    def run_expert(observe: Observe) -> Script:
        yield click_element(observe, site.contact.text, "link")
        yield from submit_form(observe, form, values)
        yield DONE

    def sample_instruction(wording_rng: WordSampler) -> str:
        template = wording_rng.sample_word("detail")
        details = wording_rng.shuffle_copy(
            [template.format(key=key.lower(), value=value) for key, value in values.items()]
        )
        separator = wording_rng.choice([" and ", ", "])
        return wording_rng.sample_sentence("task_contact", details=separator.join(details))

    checker = create_final_checker(lambda _: site.visit.posts == [("contact", values)])
    return TaskSpec("contact", sample_instruction, checker, run_expert)


def generate_plain_task(site: Site, rng: WordSampler) -> TaskSpec:
    """Return a search, lookup, record action, edit, navigation or contact task on `site`, sampled with `rng`."""
    generators = [
        _generate_search,
        _generate_lookup,
        _generate_lookup,  # twice as likely
        _generate_record_action,
        _generate_edit,
        _generate_navigation,
        _generate_contact,
    ]
    return rng.choice(generators)(site, rng)
