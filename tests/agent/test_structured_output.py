"""`output_schema`: validation, sources, and flat schemas for a policy that can't write JSON."""

import json

import pytest
from pydantic import BaseModel

from memonaut.agent import Agent, Decision, Situation
from memonaut.agent.flat_output import FlatField, FlatOutputPolicy, convert_text
from memonaut.agent.output_schema import OutputError, OutputSchema
from memonaut.envs import Action, InputError, Task
from memonaut.memory import Store
from memonaut.train.data.drills import build_page


class Product(BaseModel):
    name: str
    unit_price: float
    colour: str | None = None


class Catalogue(BaseModel):
    products: list[Product]


class QuestionPolicy:
    """Answers each task with the text that `answers` has for it, and otherwise with "done"."""

    name = "questions"

    def __init__(self, answers):
        self.answers = answers

    def decide(self, situation, latents):
        return Decision(Action("answer", value=self.answers.get(situation.task, "done")))


def decide_flat_output(lines, answers, model=Product):
    situation = Situation("Describe it", build_page(lines), output_schema=model.model_json_schema())
    return FlatOutputPolicy(QuestionPolicy(answers)).decide(situation, None).action


def test_invalid_answer_is_rejected_and_the_corrected_one_is_returned_with_sources(
    shared_env, site, create_scripted_policy
):
    products = [{"name": "Steel kettle", "unit_price": 25.5, "colour": "Teal"}]
    policy = create_scripted_policy(
        ("answer", None, '{"products": [{}]}'), ("answer", None, json.dumps({"products": products}))
    )
    task = Task("", "List the products", site.add_page("<p>Steel kettle<p>Price: $25.50"))
    with Agent(policy, "none").session(browser=shared_env) as loop:
        episode = loop.run(task, output_schema=Catalogue)
    assert "/products/0/name: Field required" in episode.steps[0].error
    assert episode.output == Catalogue(products=products)
    assert episode.summarize_result()["output"] == {"products": products}
    with Store() as store:
        sources = store.load(episode.id).output_sources
    kinds = {path: [claim.kind for claim in claims] for path, claims in sources.items()}
    assert kinds == {
        "/products/0/name": ["observed"],
        "/products/0/unit_price": ["observed"],
        "/products/0/colour": [None],
    }


@pytest.mark.parametrize(
    "schema, answer, expected",
    [
        ({"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}}, "[1, 2]", [1, 2]),
        ({"type": "string"}, "42", "42"),
        ({"enum": ["red", "blue"]}, "red", "red"),
        (list[int], "[3]", [3]),
    ],
)
def test_conforming_answer_is_parsed(schema, answer, expected):
    assert OutputSchema(schema).parse_answer(answer) == expected


@pytest.mark.parametrize("answer", ["done", "NaN", "1e999", "[" * 100_000, '"7"'])
def test_nonconforming_answer_raises(answer):
    with pytest.raises(OutputError):
        OutputSchema({"type": "number"}).parse_answer(answer)


@pytest.mark.parametrize(
    "schema, message",
    [
        ({"type": "text"}, "not a valid JSON Schema"),
        ({"price": "number"}, "constrains nothing"),
        ({"items": {"$ref": "#/$defs/missing"}}, "not part of it"),
        ({"description": "x" * 20_000}, "at most 20,000"),
        ("Product", "must be a JSON Schema"),
        (OutputSchema, "must be a JSON Schema"),
    ],
)
def test_unusable_schema_raises(schema, message):
    with pytest.raises(InputError, match=message):
        OutputSchema(schema)


def test_reference_to_another_document_is_not_downloaded(site):
    with pytest.raises(InputError, match="not part of it"):
        OutputSchema({"$ref": site.add_page("{}", "/schema.json")})
    assert site.requests == []


def test_nested_schema_with_the_shipped_policy_fails_before_the_browser_starts(monkeypatch):
    monkeypatch.setenv("MEMONAUT_BROWSER", "nowhere")
    with pytest.raises(InputError, match=r"'products'.*--fallback-policy"):
        Agent().run("List the products", "about:blank", output_schema=Catalogue)


def test_flat_output_reads_labelled_lines_and_asks_for_the_other_required_fields():
    action = decide_flat_output(
        ["Unit price: $1,025.50"], {"What is the name?": "Kettle", "What is the colour?": "Red"}
    )
    assert json.loads(action.value) == {"name": "Kettle", "unit_price": 1025.5}


@pytest.mark.parametrize("lines", [["Name: Kettle"], ["Name: Kettle", "Unit price: $3", "Unit price: $4"]])
def test_flat_output_gives_up_on_a_missing_or_ambiguous_field(lines):
    assert decide_flat_output(lines, {}) == Action("give_up", value="missing: unit_price")


@pytest.mark.parametrize(
    "text, field_type, expected",
    [
        ("-$4.20", "number", -4.2),
        ("EUR 12 each", "integer", 12),
        ("4,20 €", "number", None),
        ("3 of 7", "integer", None),
        ("1.2k", "number", None),
        (".5", "number", None),
        ("2.5", "integer", None),
        ("Yes", "boolean", True),
        ("Maybe", "boolean", None),
    ],
)
def test_text_is_converted_only_if_unambiguous(text, field_type, expected):
    assert convert_text(text, FlatField("value", "value", field_type, True, False)) == expected


def test_shipped_policy_fills_a_flat_schema(shared_env, site):
    url = site.add_page("<title>Steel kettle</title><h1>Steel kettle</h1><p>Name: Steel kettle<p>Unit price: $25.50")
    with Agent(memory="none").session(browser=shared_env) as loop:
        episode = loop.run(Task("", "What is the unit price?", url), output_schema=Product)
    assert episode.output == Product(name="Steel kettle", unit_price=25.5)
