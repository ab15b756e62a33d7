"""The group `working`: a value is visible, leaves the page and the recent steps, and is required later.

It is one of several codes, numbers to compare, or lists to process. Only a late page says which one, and each form can
be submitted once.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from memonaut.envs.experts import click_element
from memonaut.envs.tasks import Observe, Script
from memonaut.envs.trails.pages import Field, Form, Link, Page
from memonaut.envs.trails.sampler import WordSampler
from memonaut.envs.trails.site import Site, Visit, sample_choice_field
from memonaut.envs.trails.task_spec import DONE, TaskSpec, submit_form

MIN_STEP_GAP = 4  # from the last page with a value to the page that requires it
MAX_STEPS = 36
LIST_LENGTHS = (2, 2, 3, 3, 3, 4, 4, 5, 6, 8)
CODE_KEY_COUNT = 30
CANCEL_LINK_RATE = 0.6
TERMS_PAGE_RATE = 0.2  # for each unit of `max_page_count`
WRONG_REQUEST_PATH = "other"
ENTRY_PREFIX = "entry-"


class _Stage(NamedTuple):
    page: Page
    values: dict[str, str]  # that its form must be submitted with


def _format_stage_path(index: int) -> str:
    return f"step-{index}"


def _count_steps(stages: Sequence[_Stage]) -> int:
    return sum(len(stage.values) + 1 for stage in stages)


def _check_visit(visit: Visit, stages: Sequence[_Stage], entry_names: Sequence[str], answer: str | None) -> bool | None:
    """Return False as soon as a mistake is irreversible, and otherwise a verdict only once there is an `answer`."""
    posted_values = dict(visit.posts)
    posted_names = [path.removeprefix(ENTRY_PREFIX) for path, _ in visit.posts if path.startswith(ENTRY_PREFIX)]
    has_all_values = all(
        posted_values.get(_format_stage_path(index)) == stage.values for index, stage in enumerate(stages)
    )
    is_correct = has_all_values and sorted(posted_names) == sorted(entry_names)
    is_submitted = _format_stage_path(len(stages) - 1) in posted_values
    if visit.path == WRONG_REQUEST_PATH or (is_submitted and not is_correct) or set(posted_names) - set(entry_names):
        return False
    return None if answer is None else is_correct


class _FormChain:
    """Builds a sequence of forms, with filler pages that require choices and show distracting codes."""

    def __init__(self, site: Site, rng: WordSampler) -> None:
        self._site = site
        self._rng = rng
        self._unused_keys = rng.sample_word_pairs("subject", "designator", CODE_KEY_COUNT)
        self._continue_label = rng.sample_word("onward")
        self._cancel_label = rng.sample_word("retreat")
        self._choices: dict[str, str] = {}  # by field label. The instruction lists them

    def create_page(self, title: str, *fields: Field, facts: dict[str, str] | None = None) -> Page:
        cancel_label = self._cancel_label if self._rng.random() < CANCEL_LINK_RATE else ""
        return Page(title, facts=facts or {}, form=Form(self._continue_label, "", fields, cancel_label), is_bare=True)

    def create_final_stage(self, title: str, field: Field, value: str) -> _Stage:
        page = Page(title, form=Form(self._rng.sample_word("finish"), "", (field,)), is_bare=True)
        return _Stage(page, {field.label: value})

    def sample_codes(self, count: int) -> dict[str, str]:
        return {self._unused_keys.pop(): self._rng.sample_code() for _ in range(count)}

    def sample_filler_stages(self, max_page_count: int) -> list[_Stage]:
        """Return up to `max_page_count` pages of choices, as many of codes, and perhaps one of terms, shuffled."""
        rng = self._rng
        stages = []
        for definition in rng.sample_words("choice", rng.randint(1, max_page_count)):
            field = sample_choice_field(rng, definition, "radio", "select")
            option = rng.choice(field.options)
            self._choices[field.label] = option
            stages.append(_Stage(self.create_page(field.label, field), {field.label: option}))
        for title in rng.sample_words("summary", rng.randint(1, max_page_count)):
            stages.append(_Stage(self.create_page(title, facts=self.sample_codes(rng.randint(2, 4))), {}))
        if rng.random() < TERMS_PAGE_RATE * max_page_count or _count_steps(stages) < MIN_STEP_GAP:
            label = rng.sample_word("agree")
            stages.append(_Stage(self.create_page("Terms", Field("checkbox", label)), {label: "on"}))
        return rng.shuffle_copy(stages)

    def _add_pages(self, stages: Sequence[_Stage]) -> None:
        for index, (page, _) in enumerate(stages):
            assert page.form
            next_path = _format_stage_path(index + 1) if index + 1 < len(stages) else "thanks"
            page.form = replace(page.form, next_path=next_path)
            self._site.pages[_format_stage_path(index)] = page

    def create_task(
        self,
        kind: str,
        instruction_values: Mapping[str, str],
        link_names: Sequence[str],
        stages: Sequence[_Stage],
        entry_names: Sequence[str] = (),
    ) -> TaskSpec:
        """Add `stages` to the site, and return the task of submitting them.

        `link_names` lead to the first stage. The entries `entry_names` must be processed before the last is submitted.
        """
        site = self._site
        self._add_pages(stages)

        def run_expert(observe: Observe) -> Script:
            for name in link_names:
                yield click_element(observe, name, "link")
            for stage in stages[:-1]:
                yield from submit_form(observe, stage.page.form, stage.values)
            for name in entry_names:
                yield click_element(observe, name, "link")
                yield from submit_form(observe, site.pages[ENTRY_PREFIX + name].form, {})
            yield from submit_form(observe, stages[-1].page.form, stages[-1].values)
            yield DONE

        def sample_instruction(rng: WordSampler) -> str:
            choices = [
                rng.sample_sentence("task_choice", key=key.lower(), value=value) for key, value in self._choices.items()
            ]
            return " ".join([rng.sample_sentence(f"task_{kind}", **instruction_values), *choices])

        def check_answer(answer: str | None) -> bool | None:
            return _check_visit(site.visit, stages, entry_names, answer)

        return TaskSpec(kind, sample_instruction, check_answer, run_expert, MAX_STEPS)


def _generate_code_task(site: Site, rng: WordSampler) -> TaskSpec:
    chain = _FormChain(site, rng)
    cases_link = Link(rng.sample_word("cases"), "cases")
    noun = rng.sample_word("case")
    case_ids = rng.sample(range(1000, 10000), rng.randint(2, 4))
    services = rng.sample_words("service", 2)
    target_id = rng.choice(case_ids)
    target_service = services[0]
    link_template = rng.sample_word("begin")
    case_links = {case_id: Link(f"{noun} {case_id}", f"case-{case_id}") for case_id in case_ids}
    site.add_section(cases_link, Page(cases_link.text, links=list(case_links.values())))
    for case_id, case_link in case_links.items():
        links = [Link(link_template.format(service), WRONG_REQUEST_PATH) for service in services]
        if case_id == target_id:
            links[0] = links[0]._replace(path=_format_stage_path(0))
        facts = chain.sample_codes(rng.randint(4, 5))
        site.pages[case_link.path] = Page(case_link.text, facts=facts, links=rng.shuffle_copy(links), is_bare=True)
    site.pages[WRONG_REQUEST_PATH] = Page("Request opened", is_bare=True)

    stages = chain.sample_filler_stages(2)
    early_pages = [site.pages[case_links[target_id].path]]
    early_pages += [
        stage.page for index, stage in enumerate(stages) if _count_steps(stages[index + 1 :]) >= MIN_STEP_GAP
    ]
    key, code = rng.choice([fact for page in early_pages for fact in page.facts.items()])
    label_template = rng.sample_word("ask")
    label = label_template.format(key if label_template.startswith("{") else key[0].lower() + key[1:])
    stages.append(chain.create_final_stage(rng.sample_word("verification"), Field("text", label), code))
    article = "an" if target_service[0] in "aeiou" else "a"
    instruction_values = {"service": f"{article} {target_service}", "case": f"{noun.lower()} {target_id}"}
    link_names = [cases_link.text, case_links[target_id].text, link_template.format(target_service)]
    return chain.create_task("service", instruction_values, link_names, stages)


def _generate_comparison_task(site: Site, rng: WordSampler) -> TaskSpec:
    chain = _FormChain(site, rng)
    link = Link(rng.sample_word("offers"), _format_stage_path(0))
    names = rng.sample_words("name", rng.randint(3, 4))
    measures = rng.sample_words("measure", 3)
    amounts = {  # distinct in their tens digit
        measure: [10 * tens + rng.randrange(10) for tens in rng.sample(range(1, 10), len(names))]
        for measure in measures
    }
    stages = [
        _Stage(chain.create_page(name, facts={measure: str(amounts[measure][index]) for measure in measures}), {})
        for index, name in enumerate(names)
    ]
    site.add_section(link, stages[0].page)
    measure = rng.choice(measures)
    selectors: dict[str, Callable[[list[int]], int]] = {"least": min, "most": max, "equal": rng.choice}
    criterion = rng.choice(list(selectors))
    amount = selectors[criterion](amounts[measure])
    title = rng.sample_word(criterion).format(measure.lower(), key=measure.lower(), value=amount)
    field = Field("radio", "Choice", tuple(rng.shuffle_copy(names)))
    stages += chain.sample_filler_stages(1)
    stages.append(chain.create_final_stage(title, field, names[amounts[measure].index(amount)]))
    return chain.create_task("compare", {"place": link.text}, [link.text], stages)


def _generate_list_task(site: Site, rng: WordSampler) -> TaskSpec:
    chain = _FormChain(site, rng)
    link = Link(rng.sample_word("worklist"), _format_stage_path(0))
    list_length = rng.choice(LIST_LENGTHS)
    own_team, other_team = rng.sample_words("crew", 2)
    button_label = rng.sample_word("handle")
    names = rng.sample_words("name", list_length + rng.randint(2, 4))
    own_names = names[:list_length]
    lists = rng.shuffle_copy([(own_team, ", ".join(own_names)), (other_team, ", ".join(names[list_length:]))])
    stages = [_Stage(chain.create_page(link.text, facts=dict(lists)), {}), *chain.sample_filler_stages(1)]
    site.add_section(link, stages[0].page)
    entry_links = [Link(name, ENTRY_PREFIX + name) for name in rng.shuffle_copy(names)]
    title = rng.sample_word("yours").format(own_team)
    queue_page = Page(title, links=entry_links, form=Form(rng.sample_word("finish"), ""), is_bare=True)
    entry_form = Form(button_label, _format_stage_path(len(stages)))
    site.pages |= {entry.path: Page(entry.text, form=entry_form, is_bare=True) for entry in entry_links}
    stages.append(_Stage(queue_page, {}))
    return chain.create_task("list", {"place": link.text}, [link.text], stages, own_names)


def generate_working_task(site: Site, rng: WordSampler) -> TaskSpec:
    """Add a sequence of forms to `site`, and return its task. Half of the tasks from `rng` require a code."""
    generators = [_generate_code_task, _generate_code_task, _generate_comparison_task, _generate_list_task]
    return rng.choice(generators)(site, rng)
