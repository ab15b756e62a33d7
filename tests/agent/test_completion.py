"""The default agent's completion check, with the real model."""

import pytest
import torch

from memonaut.agent import Agent, Decision, Situation
from memonaut.agent.model.completion import CompletionCheck
from memonaut.agent.model.grammar import build_grammar
from memonaut.agent.policies.completion_evidence import compute_completion_evidence
from memonaut.envs import Action
from memonaut.memory import Step
from memonaut.memory.writes import Write
from memonaut.train.data.drills import build_page


@pytest.mark.parametrize("ranker_logit, heads", [(-20, ["back"]), (0, ["answer", "back"]), (20, ["answer"])])
def test_the_check_bars_or_forces_the_answer(backbone, ranker_logit, heads):
    grammar = build_grammar(backbone, {"answer": Action("answer"), "back": Action("back")})
    restricted = CompletionCheck(backbone, ranker_logit).restrict_grammar(
        grammar, torch.zeros(backbone.embedding_table.shape[1])
    )
    assert [head for node in restricted.children.values() for head in node.heads] == heads


@pytest.mark.parametrize(
    "probability, answer, kind", [(0.5, "done", "give_up"), (0.8, "done", "answer"), (0.5, "12", "answer")]
)
def test_an_unconfirmed_done_becomes_giving_up(probability, answer, kind):
    check = CompletionCheck(None, 0)
    check.probability = probability
    assert check.confirm_claim(Decision(Action("answer", value=answer))).action.kind == kind


def test_a_task_on_a_maintenance_page_is_given_up(site):
    url = site.add_page("<title>Acme</title><h1>Down for maintenance</h1><p>Back at noon. Sorry for the trouble.")
    assert Agent().run("Cancel my subscription", url).status == "gave_up"


@pytest.mark.parametrize(
    "verdict, status, is_positive", [("requested", 302, True), ("requested", 500, False), ("refused", None, False)]
)
def test_only_an_accepted_write_is_evidence_of_a_requested_change(verdict, status, is_positive):
    observation = build_page(["Green tea", ("button", "Delete")])
    step = Step(observation, Action("click", 1), writes=(Write("POST", "/1", "delete", verdict, status=status),))
    evidence = compute_completion_evidence(Situation('Delete "Green tea"', observation, [step]))
    assert (evidence > 0) == is_positive


def test_a_value_that_was_neither_entered_nor_shown_is_evidence_against_completion():
    task = 'Search for "green tea"'
    assert compute_completion_evidence(Situation(task, build_page([], "Results for green tea"))) == 0
    assert compute_completion_evidence(Situation(task, build_page([], "Results for green"))) < 0
    assert compute_completion_evidence(Situation(task, build_page(["green tea", "black tea"], "Shop"))) < 0
