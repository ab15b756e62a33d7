"""The programmatic checks of task files, as data. Nothing in them is executed as code.

The fields of these dataclasses are keys of a run's tasks.jsonl.
"""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from urllib.parse import parse_qs, unquote, urlsplit

from memonaut.core.errors import BrowserError
from memonaut.envs.actions import Action
from memonaut.envs.datasets.answer_matching import asserts_value, contains_word
from memonaut.envs.tasks import LivePage

ALTERNATIVE_SEPARATOR = " |OR| "
LOCATE_SCRIPT = (files(__package__) / "locate.js").read_text("utf-8")
PROPERTIES = "outerText|innerText|textContent|value|checked|selectedIndex|(?:first|last)(?:Element)?Child"
LOOKUP = re.compile(
    r"\.(?P<method>querySelector|querySelectorAll|getAttribute)"
    r"""\((?:'(?P<single_quoted>[^'\\]*)'|"(?P<double_quoted>[^"\\]*)")\)"""
    rf"|\.(?P<property>{PROPERTIES})\b"
    r"|\[(?P<index>\d{1,6})\]"
    r"|\.(?P<nullary_method>toString|click)\(\)"
)
Lookup = tuple[str, str | None]  # a method and its argument, or a property and None
LookupChain = tuple[Lookup, ...]  # starts at `document`


def _parse_lookup(match: re.Match[str]) -> Lookup:
    if method := match["method"] or match["nullary_method"]:
        return method, match["single_quoted"] or match["double_quoted"] or ""
    return match["property"] or match["index"], None


def parse_locator(locator: str) -> LookupChain | None:
    """Return the lookups of a `locator` such as `document.querySelector('h1').outerText`, or None for other scripts.

    An empty `locator` selects the page's HTML.
    """
    locator = locator.strip()
    if not locator:
        return ("documentElement", None), ("outerHTML", None)
    matches = list(LOOKUP.finditer(locator))
    if not matches or "document" + "".join(match[0] for match in matches) != locator:
        return None
    return tuple(map(_parse_lookup, matches))


def normalize_answer(text: str) -> str:
    """Return `text` in lower case and without surrounding whitespace or quotes, as WebArena compares it."""
    text = text.strip()
    is_quoted = text[:1] in "'\"" and text.endswith(text[:1])
    return (text[1:-1] if is_quoted else text).lower()


@dataclass(frozen=True)
class TextCheck:
    """Conditions that a text must all meet."""

    exact: str | None = None
    includes: tuple[str, ...] = ()  # substrings, each with optional alternatives
    words: tuple[str, ...] = ()  # values that the text must assert
    tokens: tuple[str, ...] = ()  # WebArena's rule for a single character: a whole word

    def accepts_text(self, text: str) -> bool:
        """Return whether `text` meets all conditions."""
        normalized = normalize_answer(text)
        if self.exact is not None and normalize_answer(self.exact) != normalized:
            return False
        for phrase in self.includes:
            if not any(normalize_answer(option) in normalized for option in phrase.split(ALTERNATIVE_SEPARATOR)):
                return False
        has_values = all(asserts_value(text, value) for value in self.words)
        return has_values and all(contains_word(text, token) for token in self.tokens)


@dataclass(frozen=True)
class PageCheck:
    """A check on the text that `locator` selects in a page."""

    url: str | None  # None is the current page
    locator: LookupChain
    wanted: TextCheck
    before: tuple[LookupChain, ...] = ()  # evaluated first, for their clicks

    def accepts_page(self, page: LivePage) -> bool:
        """Open `url` in `page`, and return whether the located text passes. Raises `BrowserError` if it can't open."""
        if self.url and (error := page.step(Action("goto", value=self.url))[0].error):
            raise BrowserError(f"The page to check did not open: {error}")
        value = page.evaluate(LOCATE_SCRIPT, [*self.before, self.locator])
        return self.wanted.accepts_text(html.unescape("" if value is None else str(value)))


def _has_query_values(url: str, expected_urls: Sequence[str]) -> bool:
    """Return whether `url` has, for each query key of `expected_urls`, one of that key's values."""
    query = parse_qs(urlsplit(url).query)
    expected_query = parse_qs("&".join(urlsplit(expected_url).query for expected_url in expected_urls))
    return all(set(values) & set(query.get(key, ())) for key, values in expected_query.items())


def _get_host_and_path(url: str) -> str:
    parts = urlsplit(url)
    return (parts.netloc + parts.path).rstrip("/")


def _is_same_page(url: str, expected_url: str) -> bool:
    return (
        unquote(_get_host_and_path(url)) == unquote(_get_host_and_path(expected_url))
        and urlsplit(expected_url).fragment in ("", urlsplit(url).fragment)
        and _has_query_values(url, [expected_url])
    )


def _is_under_any(url: str, expected_urls: Sequence[str]) -> bool:
    has_path = any(_get_host_and_path(expected_url) in _get_host_and_path(url) for expected_url in expected_urls)
    return has_path and _has_query_values(url, expected_urls)


def _completes_hop(url: str, keywords: Sequence[str]) -> bool:
    """Return whether `url` has all `keywords`, of which one names its site. A search for them elsewhere does not."""
    parts = urlsplit(url.lower())
    host = parts.netloc.rpartition("@")[2]
    section = parts.path.lstrip("/").partition("/")[0]  # as in trip.com/hotels/
    is_on_site = any(keyword in host or section in (keyword, f"{keyword}s") for keyword in keywords if keyword)
    return is_on_site and all(keyword in unquote(url).lower() for keyword in keywords)


def _completes_hops(urls: Sequence[str], hops: Sequence[Sequence[str]]) -> bool:
    remaining_hops = list(filter(None, hops))
    for url in urls:
        while remaining_hops and _completes_hop(url, remaining_hops[0]):
            remaining_hops.pop(0)
    return not remaining_hops


@dataclass(frozen=True)
class Checks:
    """All checks of one task."""

    answer: TextCheck | None = None
    ends_at: str | None = None  # the final URL is this page
    ends_under: tuple[str, ...] = ()  # WebArena's rule: the final URL contains one of these
    hops: tuple[tuple[str, ...], ...] = ()  # MMInA's rule: URLs with these keywords were visited, in this order
    pages: tuple[PageCheck, ...] = ()
    fuzzy: tuple[str, ...] = ()  # reference answers that a judge compares the answer with
    impossible: str | None = None  # why the task can't be done, for a judge
    unsupported: str | None = None  # the part of the task's checker that can't be run

    @property
    def needs_judge(self) -> bool:
        """Whether a judge has to complete the verdict."""
        return not self.unsupported and (bool(self.fuzzy) or self.impossible is not None)

    @property
    def is_conclusive(self) -> bool:
        """Whether the checks give a verdict without a judge. Partial checks find only failures, which biases a rate."""
        has_check = bool(self.answer or self.ends_at or self.ends_under or self.hops or self.pages)
        return has_check and not (self.needs_judge or self.unsupported)

    def accepts_episode(self, answer: str | None, urls: Sequence[str]) -> bool:
        """Return whether `answer` and the visited `urls` pass the checks that need neither a browser nor a judge."""
        return (
            (self.answer is None or self.answer.accepts_text(answer or ""))
            and (self.ends_at is None or _is_same_page(urls[-1], self.ends_at))
            and (not self.ends_under or _is_under_any(urls[-1], self.ends_under))
            and _completes_hops(urls, self.hops)
        )
