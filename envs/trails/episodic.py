"""The group `episodic`: the step limit prevents exploration, so the links to follow must come from earlier tasks.

A switch is on one of 20 pages with uninformative names, or only one of five similar tools works. Of the four earlier
tasks, one used the same page, two used other pages, and the oldest was done before the site changed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from memonaut.envs.experts import click_element
from memonaut.envs.tasks import Observe, Script
from memonaut.envs.trails.pages import Field, Form, Link, Page
from memonaut.envs.trails.sampler import WordSampler
from memonaut.envs.trails.site import Site
from memonaut.envs.trails.task_spec import DONE, TaskSpec, create_final_checker, submit_form

SECTION_COUNT = 5
SUBSECTION_COUNT = 4
SWITCHES_PER_PAGE = 3
TOOLS_PER_JOB = 5
SWITCH_TASK_RATE = 0.6
FINAL_STEP_COUNT = 2  # submitting and answering
SPARE_STEP_COUNT = 2


@dataclass(frozen=True)
class _FormGoal:
    link_names: Sequence[str]  # from the home page to the form
    path: str
    page: Page
    values: dict[str, str]


def _create_form_task(
    site: Site, kind: str, sample_instruction: Callable[[WordSampler], str], goal: _FormGoal
) -> TaskSpec:
    def run_expert(observe: Observe) -> Script:
        for name in goal.link_names:
            yield click_element(observe, name, "link")
        yield from submit_form(observe, goal.page.form, goal.values)
        yield DONE

    checker = create_final_checker(lambda _: site.visit.posts[-1:] == [(goal.path, goal.values)])
    max_steps = len(goal.link_names) + len(goal.values) + FINAL_STEP_COUNT + SPARE_STEP_COUNT
    return TaskSpec(kind, sample_instruction, checker, run_expert, max_steps, {goal.path: goal.page})


class _SettingsSection:
    """Two levels of links that lead to pages of switches."""

    def __init__(self, site: Site, rng: WordSampler) -> None:
        self._site = site
        self._rng = rng
        self._save_label = rng.sample_word("save")
        self._link_names: dict[str, list[str]] = {}  # by path
        self.switches: dict[str, list[str]] = {}  # by path
        root = Link(rng.sample_word("settings"), "settings")
        areas = rng.sample_words("area", SECTION_COUNT + SUBSECTION_COUNT)
        switch_names = rng.sample_word_pairs(
            "switch_first", "switch_second", SECTION_COUNT * SUBSECTION_COUNT * SWITCHES_PER_PAGE
        )
        sections = [Link(area, f"area-{index}") for index, area in enumerate(areas[:SECTION_COUNT])]
        site.add_section(root, Page(root.text, links=sections))
        for section in sections:
            subsection_names = rng.shuffle_copy(areas[SECTION_COUNT:])
            links = [Link(name, f"{section.path}-{index}") for index, name in enumerate(subsection_names)]
            site.pages[section.path] = Page(section.text, links=links, is_bare=True)
            for link in links:
                self._link_names[link.path] = [root.text, section.text, link.text]
                self.switches[link.path] = [switch_names.pop() for _ in range(SWITCHES_PER_PAGE)]
                site.pages[link.path] = self._create_page(link.path, self.switches[link.path])

    def _create_page(self, path: str, switches: Sequence[str]) -> Page:
        fields = tuple(Field("checkbox", name, is_required=False) for name in self._rng.shuffle_copy(switches))
        return Page(self._link_names[path][-1], form=Form(self._save_label, "saved", fields), is_bare=True)

    def create_task(self, path: str, switch_index: int, moved_switch: str | None = None) -> TaskSpec:
        """Return the task of turning on a switch at `path`, at a time when `moved_switch` was on that page too."""
        switch = self.switches[path][switch_index]
        page = self._site.pages[path]
        if moved_switch:
            page = self._create_page(path, [switch, moved_switch, self.switches[path][-1]])
        goal = _FormGoal(self._link_names[path], path, page, {switch: "on"})
        return _create_form_task(
            self._site, "switch", lambda rng: rng.sample_sentence("task_switch", switch=switch.lower()), goal
        )


class _ToolsSection:
    """Two jobs, each with similar links of which only the first works."""

    def __init__(self, site: Site, rng: WordSampler) -> None:
        self._site = site
        self._root = Link(rng.sample_word("tools"), "tools")
        self._button_label = rng.sample_word("finish")
        self._field_label = rng.choice(list(site.field_categories))
        templates = rng.sample_words("variant", TOOLS_PER_JOB)
        self.links = {
            job: [
                Link(template.format(job), f"{job}-{index}")
                for index, template in enumerate(rng.shuffle_copy(templates))
            ]
            for job in rng.sample_words("job", 2)
        }
        shuffled_links = [link for links in self.links.values() for link in rng.shuffle_copy(links)]
        site.add_section(self._root, Page(self._root.text, links=shuffled_links, is_bare=True))
        site.pages["retired"] = Page("Not available", [rng.sample_word("retired")], is_bare=True)
        for job, links in self.links.items():
            site.pages |= {link.path: self._create_page(job, is_working=link is links[0]) for link in links}
        self._unused_values = rng.sample_words("name", 5)

    def _create_page(self, job: str, is_working: bool) -> Page:
        form = Form(self._button_label, "thanks" if is_working else "retired", (Field("text", self._field_label),))
        return Page(job, form=form, is_bare=True)

    def create_task(self, job: str, working_index: int = 0) -> TaskSpec:
        """Return the task of doing `job`, at a time when its link at `working_index` worked."""
        link = self.links[job][working_index]
        value = self._unused_values.pop()
        page = self._create_page(job, is_working=True)
        goal = _FormGoal([self._root.text, link.text], link.path, page, {self._field_label: value})
        return _create_form_task(
            self._site, "job", lambda rng: rng.sample_sentence("task_job", job=job.lower(), value=value), goal
        )


def generate_episodic_task(site: Site, rng: WordSampler) -> TaskSpec:
    """Add the settings and tools to `site`, and return a task on one of them with its four earlier tasks."""
    settings = _SettingsSection(site, rng)
    tools = _ToolsSection(site, rng)
    path, outdated_path, other_path = rng.sample(list(settings.switches), 3)
    job, other_job = tools.links
    if rng.random() < SWITCH_TASK_RATE:
        task = settings.create_task(path, 0)
        relevant_task = settings.create_task(path, 1)
        outdated_task = settings.create_task(outdated_path, 0, moved_switch=settings.switches[path][0])
    else:
        task = tools.create_task(job)
        relevant_task = tools.create_task(job)
        outdated_task = tools.create_task(job, working_index=1)
    recent_tasks = rng.shuffle_copy([relevant_task, settings.create_task(other_path, 0), tools.create_task(other_job)])
    earlier = {"outdated": outdated_task} | {f"earlier-{index}": spec for index, spec in enumerate(recent_tasks)}
    return replace(task, earlier=earlier)
