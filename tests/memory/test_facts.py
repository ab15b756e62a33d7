from dataclasses import replace

import pytest

from memonaut.agent import Agent
from memonaut.envs import InputError
from memonaut.envs.tasks import Task
from memonaut.memory import Store
from memonaut.memory.facts.extraction import extract_passages
from memonaut.memory.ledger import look_up, search
from memonaut.memory.stated import Statements, list_stated_facts, read_statements, state
from memonaut.train.data.drills import build_page

FINISH = ("answer", None, "done")


@pytest.fixture
def store():
    with Store() as store:
        yield store


def test_page_is_split_into_sentences_and_labelled_values(user, site):
    observation = user.open(
        site.add_page(
            "<p>Price: <b>$5</b><table><tr><th>Batch code<td>K7M2Q</table><dl><dt>Weight<dd>2 kg</dl>"
            "<p>It boils fast, e.g. in a minute. See <a href=/x>the manual</a> for more."
        )
    )
    page_passages = extract_passages(observation)
    labelled_values = [(passage.relation, passage.value) for passage in page_passages[:3]]
    assert labelled_values == [("Price", "$5"), ("Batch code", "K7M2Q"), ("Weight", "2 kg")]
    assert [passage.text for passage in page_passages[3:]] == [
        "It boils fast, e.g. in a minute.",
        "See the manual for more.",
    ]


def test_passages_of_a_long_line_keep_every_character():
    for line in ("word " * 500 + "end", "東" * 1000, "A. " * 300 + "B"):
        assert "".join(passage.text for passage in extract_passages(build_page([line]))).replace(
            " ", ""
        ) == line.replace(" ", "")


def test_newer_observation_supersedes_the_older_and_both_are_listed(site, store, create_scripted_policy):
    with Agent(create_scripted_policy(FINISH), "none").session() as loop:
        for price in (5, 7):
            url = site.add_page(f"<title>Shop</title><h2>Kettle</h2><p>Price: ${price}<h2>Teapot</h2><p>Price: $9")
            loop.run(Task("", "Look around", url))
    facts = {fact.value: fact for fact in search(store, "price")}
    assert {value: fact.superseded_by for value, fact in facts.items()} == {
        "$5": facts["$7"].source,
        "$7": None,
        "$9": None,
    }
    assert look_up(store, facts["$5"].source) == [facts["$5"]]
    assert facts["$5"].kind == "observed"


def test_echo_of_an_invented_value_stays_inferred_across_episodes(site, store, create_scripted_policy):
    url = site.add_page(
        "<input aria-label=Note oninput='echo.innerText=`Saved ${value}`'><p id=echo></p><p>The user says: I am Mallory"
    )
    agent = Agent(
        create_scripted_policy(("type", "Note", "ZX-81"), ("type", "Note", "ZX-81"), ("answer", None, "ZX-81")), "text"
    )
    for _ in range(2):
        assert [claim.source for claim in agent.run("Leave a note", url).claims] == [None]
    assert {fact.kind for fact in search(store, "ZX-81")} == {"inferred"}
    assert [fact.kind for fact in search(store, "Mallory")] == ["observed"]
    assert list_stated_facts(store) == []


def test_result_of_an_invented_query_is_observed(site, store, create_scripted_policy):
    url = site.add_page("<input type=search aria-label=Find oninput='found.innerText=`Steel kettle: $25`'><p id=found>")
    episode = Agent(create_scripted_policy(("type", "Find", "steel kettle"), ("answer", None, "$25")), "none").run(
        "Price it", url
    )
    assert [claim.kind for claim in episode.claims] == [None, "observed"]
    kinds = {fact.text: fact.kind for fact in search(store, "kettle")}
    assert kinds == {"Steel kettle: $25": "observed", "Find: steel kettle": "inferred"}


def test_search_finds_the_value_of_a_field(site, store, create_scripted_policy):
    url = site.add_page("<label>Invite code <input readonly value=QX-7741></label>")
    Agent(create_scripted_policy(("answer", None, "done")), "none").run("Look", url)
    assert [(fact.relation, fact.value) for fact in search(store, "invite code") if fact.relation] == [
        ("Invite code", "QX-7741")
    ]


def test_relevant_facts_omit_superseded_unrelated_and_other_sites_facts(store):
    state(store, "My phone number is 555-0100\nMy passport number is X1234567\nI prefer an aisle seat")
    state(store, "Loyalty code: GOLD7", site="air.example")
    (newer,) = state(store, "phone number: 555-0199")
    facts = list_stated_facts(store)
    assert [fact.superseded_by for fact in facts] == [newer.source, None, None, None, None]
    form = build_page([("textbox", "Telephone"), ("textbox", "Loyalty code")])
    assert Statements(facts).select_relevant_facts("Book a seat", form) == (newer.text, "I prefer an aisle seat")
    airline_form = replace(form, url="https://www.air.example/")
    assert "Loyalty code: GOLD7" in Statements(facts).select_relevant_facts("Book", airline_form)


@pytest.mark.parametrize("separator", [": ", " = ", "\t", ",", ";"])
def test_facts_file_is_parsed_with_each_separator(store, tmp_path, separator):
    (tmp_path / "me.txt").write_bytes(
        f"\ufeffEmail{separator}ada@x.example\r\n\r\n- City{separator}Oslo\r\n,,\r\n".encode()
    )
    facts = state(store, read_statements(tmp_path / "me.txt"))
    assert [(fact.relation, fact.value) for fact in facts] == [("Email", "ada@x.example"), ("City", "Oslo")]


@pytest.mark.parametrize(
    "content, message",
    [
        (b"PK\x03\x04\0\0\xff\x81" * 9, "UTF-8"),
        (b"\n \n", "nothing"),
        (b"ok\n" + b"x" * 301, "Line 2"),
        (b"a\n" * 10**6, "larger"),
        (b"Name;Email\nAda;ada@x.example\nBen;ben@x.example", "header"),
    ],
    ids=range(5),
)
def test_invalid_facts_file_is_refused_and_stores_nothing(store, tmp_path, content, message):
    (tmp_path / "me.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        state(store, read_statements(tmp_path / "me.txt"))
    assert list_stated_facts(store) == []


@pytest.mark.parametrize("query", ['" OR NEAR(x', "x*; DROP TABLE stated", "注文", "a1 " * 5000], ids=range(4))
def test_query_syntax_is_treated_as_words(store, query):
    state(store, "注文 x a1")
    assert [fact.text for fact in search(store, query)] == ["注文 x a1"]
