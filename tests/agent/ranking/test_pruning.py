from memonaut.agent import Situation
from memonaut.agent.dialects import CompactDialect
from memonaut.agent.listing import list_page, list_recent
from memonaut.agent.ranking.pruning import PAGE_BUDGET, prune_situation
from memonaut.envs import Action
from memonaut.train.data.drills import build_page, create_click_step

LINKS = [("link", f"Chapter {number} of the manual") for number in range(300)]
FILLER = [f"Paragraph {number} says nothing of interest to anybody." for number in range(100)]


def prefer(word):
    return lambda step_index, items: [5.0 if word in item.line else -9.0 for item in items]


def test_a_large_page_is_cut_to_its_budget_and_keeps_the_best_element():
    situation = Situation("Open it", build_page([*LINKS, *FILLER]))
    pruned = prune_situation(situation, prefer("Chapter 250")).observation
    assert len(list_page(pruned, "").text) <= PAGE_BUDGET
    assert pruned.element(250).name == "Chapter 250 of the manual"


def test_a_small_page_is_listed_whole_without_scoring():
    observation = build_page(["Name the kettle", ("textbox", "Name", "Ada"), ("button", "Save")])
    pruned = prune_situation(Situation("Save", observation), None).observation
    assert list_page(pruned, "").text == list_page(observation, "").text


def test_history_keeps_the_best_line_of_a_large_page():
    earlier = build_page([*FILLER, "Total: 124.32", ("link", "Next")])
    pruned = prune_situation(Situation("Pay", build_page([]), [create_click_step(earlier, "Next")]), prefer("Total"))
    assert list_recent(pruned.history, pruned.observation, "") == "Steps:\nsaw Total: 124.32\nclick Next"


def test_the_shipped_ranker_keeps_the_link_that_the_task_names():
    situation = Situation("Open the page on invoices", build_page([*LINKS[:150], ("link", "Invoices"), *LINKS[150:]]))
    assert CompactDialect().parse("click Invoices", situation) == [Action("click", 150)]
