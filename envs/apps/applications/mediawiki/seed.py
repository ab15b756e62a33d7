"""MediaWiki's default user, and the pages and revisions that are built from `seed.toml`."""

import tomllib
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

from memonaut.envs.apps.state import Row

USERNAME = "Curator"
PASSWORD = "heron-Quartz-47"
AUTHORS = ("Imogen Pratt", "Tobias Wren", "Nadia Okafor", "Felix Aldous", "Marta Lindqvist")
WATCHED_TITLES = ("Ashcombe", "River Lenn", "Skerry Point Lighthouse")
FIRST_REVISION_TIME = datetime(2024, 2, 5, 9, 12)
REVISION_INTERVAL = timedelta(days=2, minutes=197)


@cache
def load_records() -> dict[str, list[Row]]:
    """Return the seed records by kind: `articles`, `tables`, `notices` and `categories`."""
    return tomllib.loads(Path(__file__).with_name("seed.toml").read_text(encoding="utf-8"))


def get_article_authors(article: Row) -> tuple[str, str]:
    """Return the authors of the first and of the latest revision of `article`, which always differ."""
    index = load_records()["articles"].index(article)
    offset = 1 + index % (len(AUTHORS) - 1)
    return AUTHORS[index % len(AUTHORS)], AUTHORS[(index + offset) % len(AUTHORS)]


def build_revisions() -> list[Row]:
    """Return every seed revision, oldest first, with its title, text, author, summary and timestamp."""
    records = load_records()
    edits = [("Main Page", _format_main_page(), USERNAME, "Set up the main page")]
    for category in records["categories"]:
        edits.append((f"Category:{category['name']}", category["text"], USERNAME, "Describe the category"))
    for article in records["articles"]:
        edits.append((article["title"], article["paragraphs"][0], get_article_authors(article)[0], "Start the article"))
    for table in records["tables"]:
        edits.append((table["title"], _format_table_page(table), AUTHORS[0], "Add the table"))
    for article in records["articles"]:
        edits.append((article["title"], _format_article(article), get_article_authors(article)[1], "Add details"))
    for notice in records["notices"]:
        edits.append((notice["title"], notice["text"], AUTHORS[1], "Post the notice"))
    revisions = []
    for index, (title, text, author, summary) in enumerate(edits):
        timestamp = f"{FIRST_REVISION_TIME + index * REVISION_INTERVAL:%Y%m%d%H%M%S}"
        revisions.append({"title": title, "text": text, "author": author, "summary": summary, "timestamp": timestamp})
    return revisions


def _format_main_page() -> str:
    records = load_records()
    lines = ["'''Valleypedia''' describes the Lenn Valley, and is written by the people who live there."]
    lines.append("== Browse by category ==")
    lines += [f"* [[:Category:{category['name']}|{category['name']}]]" for category in records["categories"]]
    lines.append("== Reference tables ==")
    lines += [f"* [[{table['title']}]]" for table in records["tables"]]
    return "\n".join(lines)


def _format_article(article: Row) -> str:
    introduction, history, visiting = article["paragraphs"]
    lines = ['{| class="wikitable" style="float: right; margin-left: 1em"']
    for name, value in article["infobox"].items():
        lines += ["|-", f"! {name}", f"| {value}"]
    lines += ["|}", introduction, "== History ==", history, "== Visiting ==", visiting]
    lines.append(f"[[Category:{article['category']}]]")
    return "\n".join(lines)


def _format_table_page(table: Row) -> str:
    lines = [table["text"], '{| class="wikitable sortable"', "! " + " !! ".join(table["columns"])]
    for row in table["rows"]:
        lines += ["|-", "| " + " || ".join(row)]
    lines += ["|}", "[[Category:Lists]]"]
    return "\n".join(lines)
