"""The ids of built-in tasks and imported episodes, and the sources that they name.

An id is SOURCE/GROUP[/VARIANT][/INSTANCE], as in `trails/episodic/outdated/7` or `mind2web/united/8`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class TaskSource:
    """A suite or a data set. The default instance stands for a user's own tasks."""

    name: str = ""
    family: str = ""  # sources with the same tasks share one family
    is_suite: bool = False  # Memonaut serves its pages, so a task can be recreated from its id
    has_full_pages: bool = True  # if False, a page is only a list of candidate elements, with no text

    def format_site_url(self, site: str) -> str:
        """Return the pseudo-URL that this data set's episodes on `site` are stored under."""
        return f"{self.name}:{site}"


OWN_TASKS = TaskSource()
APPS = TaskSource("apps", "apps", is_suite=True)
APPS_SIBLING = TaskSource("apps-sibling", "apps", is_suite=True)
APPS_TRANSFER = TaskSource("apps-transfer", "apps", is_suite=True)
MINIWOB = TaskSource("miniwob", "miniwob", is_suite=True)
TRAILS = TaskSource("trails", "trails", is_suite=True)
PYDOCS = TaskSource("pydocs", "pydocs", is_suite=True)
MIND2WEB = TaskSource("mind2web", "mind2web", has_full_pages=False)
GO_BROWSE = TaskSource("go-browse", "go-browse")
SOURCES = {
    source.name: source for source in (APPS, APPS_SIBLING, APPS_TRANSFER, MINIWOB, TRAILS, PYDOCS, MIND2WEB, GO_BROWSE)
}


@dataclass(frozen=True)
class TaskMetadata:
    """The parts of a task id. `str` of it is the id. All parts are empty for a user's own task."""

    source: TaskSource = OWN_TASKS
    group: str = ""  # a suite's group, or a data set's site
    instance: str = ""  # a suite's seed, or a data set's shard or row
    variant: str = ""  # the name of an earlier task that is generated from the same seed

    def __str__(self) -> str:
        return "/".join(filter(None, (self.source.name, self.group, self.variant, self.instance)))

    @property
    def seed(self) -> int:
        """The seed of a suite's task, or 0 if the task has none."""
        return int(self.instance) if self.source.is_suite and self.instance.isdecimal() else 0

    @property
    def site(self) -> str:
        """The application of a group named APPLICATION.TEMPLATE, or else the group."""
        return self.group.partition(".")[0]

    @property
    def template(self) -> tuple[str, str, str]:
        """A key that is equal for tasks that differ only in their instance."""
        return self.source.name, self.group, self.variant


def format_task_id(source: TaskSource, group: str, instance: int | str = "", variant: str = "") -> str:
    """Return the id that `parse_task_id` splits into `source`, `group`, `instance` and `variant`."""
    return str(TaskMetadata(source, group, str(instance), variant))


def parse_task_id(task_id: str | None) -> TaskMetadata:
    """Return the parts of `task_id`. They are empty if it is None or does not start with a source and a group."""
    source_name, _, remainder = (task_id or "").partition("/")
    group, _, remainder = remainder.partition("/")
    variant, _, instance = remainder.rpartition("/")
    if source_name not in SOURCES or not group:
        return TaskMetadata()
    return TaskMetadata(SOURCES[source_name], group, instance, variant)


def get_url_source(url: str) -> TaskSource:
    """Return the data set whose pseudo-URL `url` is, or `OWN_TASKS` for any other URL."""
    scheme, _, site = url.partition(":")
    source = SOURCES.get(scheme, OWN_TASKS)
    return source if site and not source.is_suite else OWN_TASKS


def list_site_aliases(site: str) -> list[str]:
    """Return the pseudo-URLs of imported episodes on the host `site`. Mind2Web mostly omits the top-level domain."""
    return [MIND2WEB.format_site_url(site), MIND2WEB.format_site_url(site.rpartition(".")[0])]
