import random

import pytest
from faker import Faker

from memonaut.agent.dialects import CompactDialect
from memonaut.agent.listing import choices, format_action_head, list_page
from memonaut.envs import Action
from memonaut.memory import Step
from memonaut.memory.storage.go_browse import TEST_SITE, read_go_browse
from memonaut.train.data.augmentation import Vocabulary, replace_words
from memonaut.train.data.drills import build_page
from memonaut.train.data.examples import Example, list_examples
from memonaut.train.data.form_tasks import create_form_example
from memonaut.train.data.mixture import Mixture
from memonaut.train.data.page_tasks import create_question_example
from memonaut.train.data.samples import SampleBuilder


def create_examples(backbone, episodes, count):
    builder = SampleBuilder(backbone, Mixture(list_examples(episodes), {}, {}), 0.2)
    return [builder.create_example(random.Random(seed))[0] for seed in range(count)]


def assert_is_answerable(example):
    action = example.step.action
    observation = example.step.observation
    parts = CompactDialect().render(example.situation)[0].parts
    prompt = "".join(part for part in parts if isinstance(part, str))
    assert example.is_unfinished or format_action_head(action, observation) in choices(
        observation, list_page(observation, "")
    )
    assert example.is_unfinished or action.kind != "type" or action.value.casefold() in prompt.casefold()


def test_every_sample_is_answerable_from_its_prompt_or_gives_up(backbone, working_episodes):
    examples = create_examples(backbone, working_episodes, 1000)
    for example in examples:
        assert_is_answerable(example)
    assert {"type", "give_up"} <= {example.step.action.kind for example in examples}


def test_samples_from_real_pages_are_answerable(backbone, public_data_directory):
    episodes = list(read_go_browse(public_data_directory / "go-browse-wa", ["map"]))
    assert len(episodes) > 100
    for example in create_examples(backbone, episodes, 300):
        assert_is_answerable(example)


def test_the_held_out_site_is_not_read_by_default(public_data_directory, tmp_path):
    (tmp_path / f"{TEST_SITE}.jsonl.xz").symlink_to(public_data_directory / f"go-browse-wa/{TEST_SITE}.jsonl.xz")
    assert list(read_go_browse(tmp_path)) == []


def test_replaced_words_stay_consistent_between_task_and_action(backbone):
    step = Step(build_page([("textbox", "Supplier")]), Action("type", 0, "Acme Kettles K200"))
    example = replace_words(Example("Add Acme Kettles K200", [], step), Vocabulary(backbone), random.Random(0), 1)
    assert example.step.action.value != step.action.value
    assert example.task == f"Add {example.step.action.value}"


@pytest.mark.parametrize("seed", range(5))
def test_a_derived_form_task_states_each_value_and_ends_by_submitting(seed):
    form = build_page([("textbox", "City"), ("textbox", "Email"), ("button", "Save")])
    example = create_form_example(Example("", [], Step(form, Action("back"))), Faker(), random.Random(seed))
    *typing, last = [*example.history, example.step, *example.future]
    assert typing
    assert all(step.action.value in example.task for step in typing)
    assert last.action == Action("click", 2)


def test_a_derived_question_is_answered_by_its_row():
    table = build_page(["Product: Kettle | Stock: 4", "Product: Toaster | Stock: 9"])
    for seed in range(10):
        example = create_question_example(Example("", [], Step(table, Action("back"))), random.Random(seed))
        text = f"{example.task} {example.step.action.value}".lower()
        assert ("kettle" in text, "4" in text) in [(True, True), (False, False)]
