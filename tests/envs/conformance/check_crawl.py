"""`make crawl` observes many real pages, none of which may fail. All hosts but the loopback server are blocked."""

import json
import lzma
import re
from collections import deque
from urllib.parse import urldefrag, urlsplit

import pytest

from memonaut.envs import Action, BrowserEnv, BrowserError
from memonaut.envs.apps.application import load_application
from memonaut.envs.apps.instance import Instance
from memonaut.envs.apps.splits import TRAIN, VALIDATION

SHARD_COUNT = 10
PAGES_PER_APPLICATION = 26
CONTENT_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"
CONNECTION_HINT = re.compile(r"<link\b[^>]*\b(preconnect|dns-prefetch)\b[^>]*>", re.IGNORECASE)
SKIPPED_LINK = re.compile(r"log-?_?out|download|export|format=|\.(zip|gz|rss|atom)\b", re.IGNORECASE)


def observe_page(env, url, failures):
    """Open `url`, and append to `failures` if the page or any of its elements could not be read."""
    try:
        observation = env.step(Action("goto", value=url))[0]
        page_text = env.read_page()
    except BrowserError as error:
        failures.append((url, str(error)))
        env.reset()
        return
    failures.extend((url, note) for note in observation.omitted if "could not be read" in note)
    if page_text.lines and not (observation.all_segments or observation.all_elements):
        failures.append((url, "the observation is empty"))


@pytest.mark.parametrize("shard", range(SHARD_COUNT))
def test_every_saved_page_is_observed(public_data_directory, site, shard):
    with lzma.open(public_data_directory / "wcxb/dev.jsonl.xz") as lines:
        records = [json.loads(line) for index, line in enumerate(lines) if index % SHARD_COUNT == shard]
    failures = []
    with BrowserEnv(site.add_page(""), allowed_domains=[site.origin]) as env:
        env.reset()
        for record in records:
            html = CONNECTION_HINT.sub("", record["html"])
            url = site.add_page(
                html, f"/{record['id']}", Content_Security_Policy=CONTENT_POLICY, X_DNS_Prefetch_Control="off"
            )
            observe_page(env, url, failures)
    assert not failures


@pytest.mark.parametrize("name", [*TRAIN, *VALIDATION])
def test_application_pages_are_observed(name, tmp_path):
    instance = Instance(load_application(name), tmp_path)
    failures = []
    visited = set()
    try:
        instance.reset()
        start_url = instance.origin + instance.application.home_path
        queue = deque([start_url])
        with BrowserEnv(start_url, allowed_domains=[instance.origin], storage_state=instance.login_file) as env:
            env.reset()
            while queue and len(visited) < PAGES_PER_APPLICATION:
                url = queue.popleft()
                if url in visited:
                    continue
                visited.add(url)
                observe_page(env, url, failures)
                links = env.evaluate("[...document.links].map((link) => link.href)") or []
                local_links = [link for link in links if urlsplit(link).netloc == urlsplit(start_url).netloc]
                queue.extend(urldefrag(link).url for link in local_links if not SKIPPED_LINK.search(link))
    finally:
        instance.close()
    assert len(visited) == PAGES_PER_APPLICATION
    assert not failures
