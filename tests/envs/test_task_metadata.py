import pytest

from memonaut.envs.suites import SUITES
from memonaut.envs.task_metadata import (
    APPS_SIBLING,
    MIND2WEB,
    OWN_TASKS,
    PYDOCS,
    SOURCES,
    TRAILS,
    TaskMetadata,
    get_url_source,
    parse_task_id,
)


@pytest.mark.parametrize(
    "task_id, expected",
    [
        ("trails/plain/0", TaskMetadata(TRAILS, "plain", "0")),
        ("trails/episodic/outdated/7", TaskMetadata(TRAILS, "episodic", "7", "outdated")),
        ("pydocs/open-faq", TaskMetadata(PYDOCS, "open-faq")),
        ("apps-sibling/trac.log-in/100000", TaskMetadata(APPS_SIBLING, "trac.log-in", "100000")),
        ("mind2web/united/test", TaskMetadata(MIND2WEB, "united", "test")),
    ],
)
def test_task_id_round_trips_through_its_metadata(task_id, expected):
    assert parse_task_id(task_id) == expected
    assert str(expected) == task_id


@pytest.mark.parametrize("task_id", [None, "", "trails", "7", "wikipedia/1"])
def test_users_task_id_has_empty_metadata(task_id):
    assert parse_task_id(task_id) == TaskMetadata()


@pytest.mark.parametrize(
    "task_id, expected", [("miniwob/click-test/12", 12), ("pydocs/open-faq", 0), ("go-browse/gitlab/100001", 0)]
)
def test_only_a_seeded_suite_task_has_a_seed(task_id, expected):
    assert parse_task_id(task_id).seed == expected


@pytest.mark.parametrize(
    "url, expected", [("mind2web:united", MIND2WEB), ("http://mind2web:80/", OWN_TASKS), ("apps:8000", OWN_TASKS)]
)
def test_only_a_pseudo_url_names_a_data_set(url, expected):
    assert get_url_source(url) == expected


def test_every_suite_is_a_registered_source():
    assert {name for name, source in SOURCES.items() if source.is_suite} == set(SUITES)
