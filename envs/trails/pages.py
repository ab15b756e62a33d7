"""The structure of a Trails page, and its rendering as HTML."""

from dataclasses import dataclass, field
from importlib.resources import files
from typing import Literal, NamedTuple

from jinja2 import Environment, StrictUndefined

from memonaut.envs.trails.sampler import WordSampler

FieldKind = Literal["text", "radio", "select", "checkbox"]
SEARCH_BUTTON_RATE = 0.7
TALL_HOME_PAGE_RATE = 0.3
_TEMPLATE = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True).from_string(
    (files(__package__) / "page.html").read_text("utf-8")
)


class Link(NamedTuple):
    """A link to the page at `path`, with an optional note and button beside it."""

    text: str
    path: str
    note: str = ""
    button: str = ""  # the label of a button that posts to `path`


@dataclass(frozen=True)
class Field:
    """A form control. Its `label` is also its name in the posted values."""

    kind: FieldKind
    label: str
    options: tuple[str, ...] = ()
    initial_value: str = ""
    is_required: bool = True


@dataclass(frozen=True)
class Form:
    """A form that posts to its own page, which redirects to `next_path`."""

    button: str
    next_path: str
    fields: tuple[Field, ...] = ()
    cancel_label: str = ""  # of a link to the home page


@dataclass
class Page:
    """The content of one page."""

    title: str
    paragraphs: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)
    form: Form | None = None
    image_url: str = ""  # a data: URL
    is_bare: bool = False  # without navigation, as in a checkout


@dataclass
class Theme:
    """The layout and navigation that all pages of a site share."""

    kind: str
    name: str
    hue: int
    font: str
    layout: str
    fact_style: str
    list_style: str
    search_field: str
    search_button: str | None
    search_role: str
    nav: list[Link]
    footer: list[Link]
    is_tall: bool  # whether the home page's footer is below the viewport

    def render_html(self, page: Page, path: str) -> str:
        """Return the HTML of `page`, which is served at `path`."""
        return _TEMPLATE.render(theme=self, page=page, path=path)


def sample_theme(rng: WordSampler, nav: list[Link], footer: list[Link]) -> Theme:
    """Return a theme from `rng`, with the links `nav` and `footer`."""
    return Theme(
        kind=rng.site_kind,
        layout=rng.sample_word("layout"),
        name=rng.sample_word_pairs("brand", "trade", 1)[0],
        hue=rng.randrange(360),
        font=rng.choice(["sans-serif", "serif", "system-ui"]),
        fact_style=rng.sample_word("fact_style"),
        list_style=rng.sample_word("list_style"),
        search_field=rng.sample_word("search_field"),
        search_button=rng.sample_word("search_button") if rng.random() < SEARCH_BUTTON_RATE else None,
        search_role=rng.choice(["search", "text"]),
        nav=nav,
        footer=footer,
        is_tall=rng.random() < TALL_HOME_PAGE_RATE,
    )
