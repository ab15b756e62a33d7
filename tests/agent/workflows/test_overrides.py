import json
import subprocess
import sys

import pytest

from memonaut.core.errors import InputError
from memonaut.eval.replay.batch import rerun_each
from memonaut.eval.replay.rerun import rerun
from memonaut.eval.replay.value_table import read_value_rows
from memonaut.memory import Store
from memonaut.memory.forgetting import plan

KILLING_SCRIPT = """
import os, sys
from memonaut.eval.replay.batch import rerun_each

def kill_after_saving(episode):
    if "Cy" in episode.task and len(episode.steps) == 4:
        os._exit(9)

rerun_each(sys.argv[1], sys.argv[2], on_step=kill_after_saving)
"""


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("Ada Byron,express\nBen,freight\nCy,standard\nDi,express\n")
    return path


def list_customers(shop):
    return [write["customer"] for write in shop.writes]


def test_set_replaces_one_value_and_keeps_the_others(order_episode, shop):
    script = "from memonaut.cli.main import main; main()"
    arguments = ["replay", order_episode.id, "--rerun", "--set", "Ada Byron=x=y Ltd"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert shop.writes == [{"customer": "x=y Ltd", "shipping": "express"}]


def test_value_that_no_action_depends_on_is_an_error(order_episode):
    with pytest.raises(InputError, match=r"depends on 'Adda'.*'Ada Byron', 'express'"):
        rerun(order_episode.id, values={"Adda": "Ben"})


def test_killed_batch_resumes_without_repeating_a_row(order_episode, shop, table):
    killed = subprocess.run([sys.executable, "-c", KILLING_SCRIPT, order_episode.id, table], check=False)
    assert (killed.returncode, list_customers(shop)) == (9, ["Ben", "Cy"])
    table.write_text("express,Ada Byron\nexpress,Di\nstandard,Cy\nfreight,Ben\nfreight,Ben\n")
    results = rerun_each(order_episode.id, table)
    assert [result.status for result in results] == ["done", "interrupted", "done", "done"]
    assert list_customers(shop) == ["Ben", "Cy", "Di", "Ben"]


def test_diverging_row_is_reported_and_later_rows_run(order_episode, shop, table):
    table.write_text("Ada Byron,express\nBen,by pigeon\nCy,freight\n")
    diverged, done = rerun_each(order_episode.id, table)
    assert (diverged.line, diverged.status, done.status) == (2, "diverged", "done")
    assert "no single option 'by pigeon'" in diverged.reason
    assert list_customers(shop) == ["Cy"]


def test_forgetting_a_rows_episode_names_the_results_file(order_episode, table):
    table.write_text("Ada Byron,express\nBen,freight\n")
    (result,) = rerun_each(order_episode.id, table)
    with Store() as store:
        assert str(table.with_suffix(".results.jsonl")) in plan(store, [result.episode]).external_paths


def test_journal_of_another_episode_is_refused(order_episode, shop, table):
    header = {"episode": "another", "columns": ["Ada Byron", "express"]}
    table.with_suffix(".results.jsonl").write_text(json.dumps(header) + "\n")
    with pytest.raises(InputError, match="another"):
        rerun_each(order_episode.id, table)
    assert shop.writes == []


@pytest.mark.parametrize(
    "text",
    ['a,b\n"1, 2",3\n', "\ufeffa;b\r\n\r\n1, 2;3\r\n;\r\n", "a\tb\t\n1, 2\t3\t\n", '"a", "b"\n"1, 2", 3'],
)
def test_table_is_read_as_spreadsheets_write_it(table, text):
    table.write_text(text, newline="")
    assert [row.values for row in read_value_rows(table)] == [{"a": "1, 2", "b": "3"}]


@pytest.mark.parametrize(
    "text, message",
    [
        ("a,b\n", "needs a header"),
        ("a,a\n1,2\n", "line 1: the header repeats 'a'"),
        ("a,b\n1,2\n3\n", "line 3: the cell under 'b' is empty"),
        ("a,b\n1,2,3\n", "line 2: a cell has no header"),
        ('a,b\n1,"2\n', "line 2: unexpected end"),
    ],
)
def test_malformed_table_names_the_line(table, text, message):
    table.write_text(text)
    with pytest.raises(InputError, match=message):
        read_value_rows(table)
