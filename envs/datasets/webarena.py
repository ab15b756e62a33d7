"""The task schema of WebArena, which MMInA also uses."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

from memonaut.envs.datasets.checks import (
    ALTERNATIVE_SEPARATOR,
    Checks,
    PageCheck,
    TextCheck,
    normalize_answer,
    parse_locator,
)
from memonaut.envs.datasets.file_task import FileTask

PLACEHOLDER = re.compile(r"__([A-Z]+(?:_[A-Z]+)*)__")
SITE_VARIABLES = ("SHOPPING", "SHOPPING_ADMIN", "REDDIT", "GITLAB", "MAP", "WIKIPEDIA", "HOMEPAGE")  # WebArena's own
LOGIN_DIRECTORY = ".auth"  # where its auto_login.py writes
TAB_SEPARATOR = "|AND|"
MMINA_DIRECTORIES = ("shopping", "wikipedia", "normal", "compare", "multi567", "multipro")
EVALUATORS = ("string_match", "url_match", "program_html")
Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
Texts = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])]


class _Schema(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


class _References(_Schema):
    exact_match: str | None = None
    must_include: Texts = []
    fuzzy_match: Texts = []

    @property
    def is_supported(self) -> bool:
        return not self.model_extra and self != _References()


class _PageTarget(_Schema):
    url: str
    locator: Text = ""
    prep_actions: Texts = []
    required_contents: _References


class _Evaluation(_Schema):
    eval_types: Texts
    reference_answers: _References | None = None
    reference_url: Text = ""
    url_note: Text = "GOLD in PRED"
    program_html: list[_PageTarget] | None = None
    string_note: Text = ""


class _Record(_Schema):
    eval: _Evaluation
    sites: Texts = []
    storage_state: Text = ""
    procedure: Texts = []
    city: Text = ""
    flight: Text = ""
    shop: Text = ""


def resolve_site_urls(sites: Mapping[str, str]) -> dict[str, str]:
    """Return the URL of each placeholder name, from `sites` or else from WebArena's environment variables."""
    urls = {name: os.environ.get(name, "") for name in SITE_VARIABLES} | dict(sites)
    return {name.strip("_").upper(): url.rstrip("/") for name, url in urls.items() if "://" in url}


class PlaceholderFiller:
    """Replaces the placeholders of one task, such as __SHOPPING__, with `site_urls`."""

    def __init__(self, site_urls: Mapping[str, str]) -> None:
        self._site_urls = site_urls
        self.missing_names: list[str] = []

    def fill_text(self, text: str) -> str:
        """Return `text` with its known placeholders replaced, and add the others to `missing_names`."""
        for name in PLACEHOLDER.findall(text):
            if name not in self._site_urls and name not in self.missing_names:
                self.missing_names.append(name)
        return PLACEHOLDER.sub(lambda match: self._site_urls.get(match[1], match[0]), text)


def _parse_text_check(references: _References, filler: PlaceholderFiller) -> TextCheck:
    exact = references.exact_match and filler.fill_text(references.exact_match)
    return TextCheck(exact, tuple(map(filler.fill_text, references.must_include)))


def _parse_answer_checks(evaluation: _Evaluation, answer: TextCheck, is_webarena: bool) -> Checks:
    phrases = [normalize_answer(phrase) for phrase in answer.includes]
    if is_webarena and len(phrases) == 1 and len(phrases[0]) == 1:
        answer = TextCheck(answer.exact, tokens=(phrases[0],))
    fuzzy_references = evaluation.reference_answers.fuzzy_match if evaluation.reference_answers else []
    if fuzzy_references == ["N/A"]:
        return Checks(answer, impossible=evaluation.string_note)
    return Checks(answer, fuzzy=tuple(fuzzy_references))


def _parse_page_check(target: _PageTarget, filler: PlaceholderFiller) -> PageCheck | None:
    """Return the check of `target`, or None if it needs code to be executed or a judge."""
    locator = parse_locator(target.locator)
    preparations = list(map(parse_locator, target.prep_actions))
    contents = target.required_contents
    needs_code = target.url.startswith("func") or None in preparations
    if locator is None or needs_code or not contents.is_supported or contents.fuzzy_match:
        return None
    url = None if target.url == "last" else filler.fill_text(target.url)
    return PageCheck(url, locator, _parse_text_check(contents, filler), tuple(filter(None, preparations)))


def _parse_checks(evaluation: _Evaluation, filler: PlaceholderFiller, is_webarena: bool) -> Checks:
    evaluators = evaluation.eval_types or ["none"]
    references = evaluation.reference_answers or _References()
    if unknown_evaluators := [name for name in evaluators if name not in EVALUATORS]:
        return Checks(unsupported=f"the evaluator {unknown_evaluators[0]!r}")
    checks = Checks()
    if "string_match" in evaluators:
        if not references.is_supported:
            return Checks(unsupported="its sort of reference answer")
        checks = _parse_answer_checks(evaluation, _parse_text_check(references, filler), is_webarena)
    if "url_match" in evaluators:
        if evaluation.url_note not in ("GOLD in PRED", "") or not evaluation.reference_url:
            return Checks(unsupported="its rule for URLs")
        urls = filler.fill_text(evaluation.reference_url).split(ALTERNATIVE_SEPARATOR)
        checks = replace(checks, ends_under=tuple(url.strip().rstrip("/") for url in urls))
    if "program_html" in evaluators:
        page_checks = [_parse_page_check(target, filler) for target in evaluation.program_html or ()]
        if not page_checks or None in page_checks or references.fuzzy_match:
            return Checks(unsupported="a page check that needs its own code to be run")
        checks = replace(checks, pages=tuple(filter(None, page_checks)))
    return checks


def _parse_hops(record: _Record, directory_name: str) -> tuple[tuple[str, ...], ...]:
    """Return the keywords of each hop: its site, and the task's city, or on two sites its flight or product."""
    if directory_name == "normal" and record.eval.reference_answers:
        return (tuple(map(str.lower, record.eval.reference_answers.must_include)),)
    if directory_name in ("shopping", "wikipedia") or len(record.procedure) <= 2:
        return ()
    sites = [site for site in record.procedure if site not in ("kiwix", "end")]
    site_details = {"momondo": [record.flight], "7770": [record.shop]}
    return tuple(tuple(map(str.lower, (site, *site_details.get(site, record.city.split())))) for site in sites)


def add_webarena_fields(
    task: FileTask, fields: Mapping[str, object], directory_name: str, filler: PlaceholderFiller
) -> None:
    """Set the benchmark, checks, login and tabs of `task` from its record's `fields`, and fill its placeholders.

    `directory_name` is that of the task's file. Raises pydantic's `ValidationError` if `fields` break the schema.
    """
    record = _Record.model_validate(fields)
    if "cnt_hop" in fields or "procedure" in fields or directory_name in MMINA_DIRECTORIES:
        hops = _parse_hops(record, directory_name)
        task.benchmark = "mmina"
        task.id = f"{directory_name}/{task.id}"
        task.group = directory_name
        task.checks = Checks(hops=hops) if any(hops) else _parse_checks(record.eval, filler, is_webarena=False)
    else:
        task.benchmark = "webarena"
        task.group = "+".join(record.sites)
        task.checks = _parse_checks(record.eval, filler, is_webarena=True)
        task.login = f"{LOGIN_DIRECTORY}/{PurePosixPath(record.storage_state).name}" if record.storage_state else None
    start_urls = [filler.fill_text(url).strip() for url in task.url.split(TAB_SEPARATOR)]
    task.url = start_urls[0]
    task.tabs = tuple(start_urls[1:])
    task.instruction = filler.fill_text(task.instruction)
    task.unfilled = tuple(filler.missing_names)
