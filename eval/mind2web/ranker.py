"""A Mind2Web step's page as an observation: its candidates are described and ranked, and the best are retained."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from lxml import etree
from PIL import Image

from memonaut.envs.datasets.mind2web import Candidate, StepInput
from memonaut.envs.observation import MAX_NAME_CHARACTERS, Box, Element, Observation
from memonaut.envs.task_metadata import MIND2WEB
from memonaut.memory.retrieval.bm25 import Bm25Index
from memonaut.memory.storage.mind2web import ROLES
from memonaut.memory.storage.thumbnails import encode_jpeg

TAG_ROLES = {"a": "link", "button": "button", "select": "combobox", "textarea": "textbox", "option": "option"}
INPUT_ROLES = {"checkbox": "checkbox", "radio": "radio", "search": "searchbox"}
INPUT_ROLES |= dict.fromkeys(("submit", "button", "reset", "image"), "button")
MAX_TEXT_NODES = 24
MAX_RANKED_OPTIONS = 3
LONG_TEXT_CHARACTERS = 80
VIEWPORT_ASPECT_RATIO = 720 / 1280
MAX_CACHED_EMBEDDINGS = 20_000
# Relative to a weight of 1 for the cosine. They are not fitted to any data.
BM25_WEIGHT = 0.3
INTERACTIVE_PRIOR = 0.2
LONG_TEXT_PRIOR = -0.15
UNRENDERED_PRIOR = -1.0
type Node = etree._Element | None  # None if the HTML lacks the candidate


class _DescribedCandidate(NamedTuple):
    id: str
    document_index: int
    element: Element
    ranking_text: str
    prior: float


def _extract_text(node: Node) -> str:
    if node is None:
        return ""
    pieces = islice(filter(str.strip, node.itertext()), MAX_TEXT_NODES)
    return " ".join(" ".join(pieces).split())[:MAX_NAME_CHARACTERS]


def _infer_role(tag: str, attributes: Mapping[str, str]) -> str:
    if tag == "input":
        return INPUT_ROLES.get(attributes.get("type", "").lower(), "textbox")
    declared_role = attributes.get("role", "")
    if declared_role in ROLES and tag not in ("select", "textarea"):
        return declared_role
    return TAG_ROLES.get(tag, "clickable")


def _parse_box(attributes: Mapping[str, str]) -> Box:
    try:
        return Box(*(round(float(side)) for side in attributes["bounding_box_rect"].split(",")))
    except KeyError, ValueError, TypeError, OverflowError:
        return Box(0, 0, 0, 0)


def _compute_prior(element: Element, attributes: Mapping[str, str], own_text: str) -> float:
    prior = 0.0
    if element.role != "clickable" or attributes.get("is_clickable") == "true":
        prior += INTERACTIVE_PRIOR
    if len(own_text) > LONG_TEXT_CHARACTERS:
        prior += LONG_TEXT_PRIOR
    if element.box.width < 0:
        prior += UNRENDERED_PRIOR
    return prior


def _describe_candidate(candidate: Candidate, document_index: int, node: Node) -> _DescribedCandidate:
    """Read only the attributes that are named here. Others, such as data_pw_testid_buckeye, can reveal the target."""
    attributes = {name: str(value) for name, value in json.loads(candidate.attributes).items()}
    role = _infer_role(candidate.tag, attributes)
    options: tuple[str, ...] = ()
    if role == "combobox" and node is not None:
        options = tuple(filter(None, map(_extract_text, node.iter("option"))))
    if candidate.tag == "input" and role == "button":
        own_text = attributes.get("value", "")
    else:
        own_text = "" if options else _extract_text(node)
    labels = [attributes.get(name, "") for name in ("aria_label", "placeholder", "alt", "title", "label", "name")]
    name = next(filter(None, [attributes.get("aria_label"), own_text, *labels, attributes.get("id")]), "")[
        :MAX_NAME_CHARACTERS
    ]
    value = attributes.get("input_value", "") if role in ("textbox", "searchbox") else ""
    element = Element(0, role, name, _parse_box(attributes), 0, value, (), options)
    parent_text = "" if own_text or node is None else _extract_text(node.getparent())[:LONG_TEXT_CHARACTERS]
    texts = dict.fromkeys(filter(None, [name, *labels, parent_text, *options[:MAX_RANKED_OPTIONS]]))
    prior = _compute_prior(element, attributes, own_text)
    return _DescribedCandidate(candidate.id, document_index, element, " ".join(texts)[:MAX_NAME_CHARACTERS], prior)


def _describe_candidates(step: StepInput) -> list[_DescribedCandidate]:
    # The page is XML: an HTML parser would read <a/> as an open tag.
    parser = etree.XMLParser(recover=True, huge_tree=True, resolve_entities=False)
    root = etree.fromstring(step.html.encode(errors="replace"), parser) if step.html.strip() else None
    nodes = [] if root is None else root.iter("*")
    nodes_by_id = {node.get("backend_node_id"): (index, node) for index, node in enumerate(nodes)}
    missing = (len(nodes_by_id), None)
    return [_describe_candidate(candidate, *nodes_by_id.get(candidate.id, missing)) for candidate in step.candidates]


def _crop_first_viewport(screenshot: bytes) -> bytes:
    """Return the top of a full-page screenshot, or b"" if it is unreadable. A crop at the target would reveal it."""
    try:
        image = Image.open(io.BytesIO(screenshot))
        height = min(image.height, round(image.width * VIEWPORT_ASPECT_RATIO))
        return encode_jpeg(image.crop((0, 0, image.width, height)).convert("RGB"))
    except OSError, Image.DecompressionBombError:
        return b""


class Ranker:
    """Retains the `top_k` candidates of a step, by sentence similarity, BM25 and a prior for controls."""

    def __init__(self, top_k: int) -> None:
        self._top_k = top_k
        self._embeddings: dict[str, np.ndarray] = {}  # by text, since a page changes little between steps

    def rank_candidates(self, step: StepInput) -> tuple[Observation, list[str]]:
        """Return an observation of the best candidates of `step` in document order, and Mind2Web's id for each."""
        candidates = _describe_candidates(step)
        if len(candidates) > self._top_k:
            best_indices = np.argsort(-self._score_candidates(step, candidates), stable=True)[: self._top_k]
            candidates = [candidates[index] for index in sorted(best_indices)]
        candidates.sort(key=attrgetter("document_index"))
        elements = tuple(
            replace(candidate.element, id=index, order=index) for index, candidate in enumerate(candidates)
        )
        url = MIND2WEB.format_site_url(step.site)
        observation = Observation(url, elements=elements, screenshot=_crop_first_viewport(step.screenshot))
        return observation, [candidate.id for candidate in candidates]

    def _score_candidates(self, step: StepInput, candidates: Sequence[_DescribedCandidate]) -> np.ndarray:
        texts = [candidate.ranking_text for candidate in candidates]
        query = " ".join([step.task, *step.history[-1:]])
        embeddings = self._embed_texts([query, *texts])  # (1 + candidates, width)
        cosines = embeddings[1:] @ embeddings[0]
        bm25_scores = np.zeros(len(texts))
        for index, score in Bm25Index(texts).score_texts((query, 1)).items():
            bm25_scores[index] = score
        priors = np.array([candidate.prior for candidate in candidates])
        return cosines + BM25_WEIGHT * bm25_scores / (bm25_scores.max() or 1) + priors

    def _embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        from memonaut.memory.retrieval.sentence_encoder import get_sentence_encoder

        if len(self._embeddings) > MAX_CACHED_EMBEDDINGS:
            self._embeddings.clear()
        if new_texts := sorted(set(texts) - self._embeddings.keys()):
            self._embeddings.update(zip(new_texts, get_sentence_encoder().embed(new_texts), strict=True))
        return np.stack([self._embeddings[text] for text in texts])
