import math

import pytest
import torch

from memonaut.agent.page_items import list_items
from memonaut.agent.ranking.features import build_features
from memonaut.agent.ranking.ranker import load_ranker
from memonaut.checkpoints import RANKER
from memonaut.core.checkpoint import Checkpoint
from memonaut.envs import Action
from memonaut.memory import Episode, Step
from memonaut.train import ranker as ranker_training
from memonaut.train.data.drills import build_page

TASK = 'Add a supplier with the name "Acme" and the city "Oslo"'


def create_form(name="", city=""):
    return build_page(
        [("link", "Home"), ("textbox", "Name", name), ("textbox", "City", city), ("button", "Save")], "Add supplier"
    )


def score(task, history, observation):
    return load_ranker(RANKER).score_page(task, history, observation, list_items(observation, task))


def test_the_best_candidate_is_an_empty_field_and_then_the_button():
    forms = [create_form(), create_form("Acme"), create_form("Acme", "Oslo")]
    steps = [Step(forms[0], Action("type", 1, "Acme")), Step(forms[1], Action("type", 2, "Oslo"))]
    scores = [score(TASK, steps[:index], form).elements for index, form in enumerate(forms)]
    assert [max(elements, key=elements.get) for elements in scores] in ([1, 2, 3], [2, 2, 3])  # either empty field


@pytest.mark.parametrize("task, items", [(TASK, [("link", "Home"), "Text"]), ("?!", []), ("注文を開く", ["注文"])])
def test_candidate_probabilities_sum_to_one(task, items):
    scores = score(task, [], build_page(items))
    assert sum(map(math.exp, [*scores.elements.values(), *scores.page_actions.values()])) == pytest.approx(1, abs=1e-4)


@torch.inference_mode()
def test_padding_in_a_batch_does_not_change_the_scores():
    ranker = load_ranker(RANKER)
    pages = []
    for task, observation in (("Save", build_page([("button", "Save")])), (TASK, create_form())):
        items = list_items(observation, task)
        pages.append(build_features(ranker.vectors, task, [], observation, items, range(len(items))))
    torch.testing.assert_close(ranker(pages).relevance[0, :2], ranker(pages[:1]).relevance[0], atol=1e-4, rtol=0)


def test_training_learns_the_recorded_actions(demonstration_directory, tmp_path):
    ranker_training.train(ranker_training.RankerConfig(demonstration_directory, tmp_path, max_steps=40, batch_size=8))
    assert Checkpoint.load(tmp_path, "ranker").manifest.validation["exact"] > 0.5


def test_each_field_gets_its_own_value_of_the_task():
    values = score(TASK, [], create_form()).values
    assert [max(values[field].spans, key=values[field].spans.get) for field in (1, 2)] == ["Acme", "Oslo"]


def test_a_demonstration_reveals_the_menu_that_leads_to_a_feature():
    names = ["Home", "Alpha", "Bravo", "Charlie"]
    home = build_page([("link", name) for name in names], "Home")
    menu = build_page([("link", "Add supplier"), ("link", "Add product")], "Menu")
    for index in (1, 2, 3):
        steps = [Step(home, Action("click", index)), Step(menu, Action("click", 0))]
        demonstration = Episode('Create the supplier "Birch"', "", steps=steps, success=True)
        scores = load_ranker(RANKER).score_page(TASK, [], home, list_items(home, TASK), [demonstration]).elements
        assert max(scores, key=scores.get) == index
