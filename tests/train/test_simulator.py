import random

import pytest

from memonaut.agent.ranking.spans import list_spans
from memonaut.envs import Action
from memonaut.train.data.simulator.episodes import Simulator
from memonaut.train.data.simulator.oracle import Goal, Oracle
from memonaut.train.data.simulator.record_pages import get_key, get_record
from memonaut.train.data.simulator.schema import sample_application
from memonaut.train.data.simulator.session import Session
from memonaut.train.data.simulator.vocabulary import ValuePool


@pytest.fixture(scope="module")
def simulator():
    return Simulator([("link", "Privacy"), ("", "Served by Example")])


@pytest.fixture(scope="module")
def episodes(simulator):
    rng = random.Random(0)
    return [simulator.create_episode(rng) for _ in range(150)]


def test_an_episode_depends_only_on_its_seed(simulator):
    first, second = (simulator.create_episode(random.Random(3)) for _ in range(2))
    assert [(example.task, example.step) for example in first] == [(example.task, example.step) for example in second]


def test_only_the_last_decision_ends_an_episode(episodes):
    for examples in episodes:
        is_final = [example.step.action.kind in ("answer", "give_up") for example in examples]
        assert is_final == [False] * (len(examples) - 1) + [True]


def test_each_correct_action_targets_an_element_of_its_page(episodes):
    for example in (example for examples in episodes for example in examples):
        assert example.step.action in example.correct_actions
        for action in example.correct_actions:
            assert action.element is None or example.step.observation.element(action.element)


def test_nearly_all_typed_values_that_a_task_gives_are_candidate_spans(episodes):
    typed = [example for examples in episodes for example in examples if example.step.action.kind == "type"]
    given = [example for example in typed if example.step.action.value in example.task]
    is_span = [example.step.action.value in [span.text for span in list_spans(example.task)] for example in given]
    assert len(given) > 50
    assert sum(is_span) > 0.95 * len(given)


def test_the_oracle_renames_exactly_one_record_after_a_wrong_link():
    pool = ValuePool()
    applications = [sample_application(pool, [], random.Random(seed)) for seed in range(40)]
    for application in (application for application in applications if application.entities[0].kind == "records"):
        entity = application.entities[0]
        expected = [dict(get_record(entity, index)) for index in range(len(entity.records))]
        values = {entity.fields[0].label: "Renamed"}
        expected[0] |= values
        session = Session(application, is_logged_in=True)
        links = [element_id for element_id, control in session.controls.items() if control.target]
        session.apply_action(Action("click", random.Random(0).choice(links)))
        oracle = Oracle(session, Goal(0, 0, get_key(entity, 0), form="edit", values=values))
        while not oracle.is_reached():
            session.apply_action(oracle.list_actions()[0])
        assert entity.records == expected
