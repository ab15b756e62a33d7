"""Trails as a suite, and the server of its sites."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from memonaut.envs.http_server import QuietHandler, serve_handler
from memonaut.envs.task_metadata import TRAILS, format_task_id
from memonaut.envs.tasks import LivePage, Observe, Script, Suite, Task
from memonaut.envs.trails.episodic import generate_episodic_task
from memonaut.envs.trails.plain import generate_plain_task
from memonaut.envs.trails.sampler import WordSampler
from memonaut.envs.trails.site import Site, Visit
from memonaut.envs.trails.task_spec import TaskSpec
from memonaut.envs.trails.visual import generate_visual_task
from memonaut.envs.trails.working import generate_working_task

GROUPS = {
    "working": generate_working_task,
    "episodic": generate_episodic_task,
    "visual": generate_visual_task,
    "plain": generate_plain_task,
}


def generate_site(group: str, seed: int) -> tuple[Site, TaskSpec]:
    """Return the site of `seed`, and the specification of its task in `group`."""
    site = Site(seed, is_crowded=group == "plain")
    return site, GROUPS[group](site, WordSampler(seed, group))


@dataclass
class TrailsTask(Task):
    """The task that `spec` defines on `site`. Its id and `seed` determine the wording of its instruction."""

    seed: int = 0
    site: Site = field(kw_only=True, repr=False)
    spec: TaskSpec = field(kw_only=True, repr=False)

    scored = True
    confined = True

    def __post_init__(self) -> None:
        self.instruction = self.spec.sample_instruction(WordSampler(self.seed, self.id))

    @property
    def max_steps(self) -> int:  # type: ignore[override]
        """The specification's step limit."""
        return self.spec.max_steps

    def earlier(self) -> list[Task]:
        """Return the specification's earlier tasks on the same site, oldest first."""
        return [
            replace(self, id=format_task_id(TRAILS, self.group, self.seed, variant), spec=spec)
            for variant, spec in self.spec.earlier.items()
        ]

    def prepare_page(self, page: LivePage) -> str:
        """Start a new visit of the site, and return the instruction."""
        self.site.visit = Visit(self.spec.page_overrides)
        return self.instruction

    def check(self, page: LivePage, answer: str | None) -> bool | None:
        """Return the verdict on `answer` and the server's record of the visit, or None if it is undecided."""
        return self.spec.check(answer)

    def expert(self, observe: Observe) -> Script:
        """Return the specification's script, which reads each page from `observe`."""
        return self.spec.expert(observe)


class _SiteHandler(QuietHandler):
    """Serves each site under /GROUP-SEED/."""

    def __init__(self, sites: dict[str, Site], *arguments: Any) -> None:
        self._sites = sites
        super().__init__(*arguments)

    def _resolve_path(self) -> tuple[Site | None, str]:
        site_name, _, path = urlsplit(self.path).path.removeprefix("/").partition("/")
        return self._sites.get(site_name), path

    def do_GET(self) -> None:
        site, path = self._resolve_path()
        html = site.render_page(path, dict(parse_qsl(urlsplit(self.path).query))) if site else None
        if html is None:
            return self.send_error(HTTPStatus.NOT_FOUND)
        self.send_html(html)

    def do_POST(self) -> None:
        site, path = self._resolve_path()
        if site is None:
            return self.send_error(HTTPStatus.NOT_FOUND)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.send_response(HTTPStatus.SEE_OTHER)
        self.send_header("Location", site.record_post(path, dict(parse_qsl(body))))
        self.end_headers()


@contextmanager
def open_trails() -> Iterator[Suite]:
    """Start a server and yield the suite. A site is served from the creation of its task until the context exits."""
    sites: dict[str, Site] = {}
    with serve_handler(partial(_SiteHandler, sites)) as origin:

        def create_task(group: str, seed: int) -> Task:
            site, spec = generate_site(group, seed)
            site_name = f"{group}-{seed}"
            sites[site_name] = site
            url = f"{origin}/{site_name}/home"
            return TrailsTask(format_task_id(TRAILS, group, seed), "", url, group, seed, site=site, spec=spec)

        yield Suite(list(GROUPS), list(GROUPS), create_task)
