import json
import sys
from dataclasses import replace

import pytest
from PIL import Image

from memonaut.cli.main import main
from memonaut.envs import InputError
from memonaut.eval.replay.export import export_episodes
from memonaut.eval.replay.page import parse_page_data
from memonaut.eval.replay.repository import open_repository
from memonaut.memory import Source, Store


def export_page(names, tmp_path):
    with open_repository() as repository:
        export_episodes(repository, names, tmp_path / "page.html")
    return (tmp_path / "page.html").read_text()


def test_export_quotes_the_verified_run_only_if_it_is_exported_too(orders, tmp_path):
    assert "Grace" not in export_page(["fail1"], tmp_path)
    data = parse_page_data(export_page(["fail1", "good1"], tmp_path).encode())
    assert data["responses"]["episode/fail1"]["diagnosis"]["reference"]["actions"][1] == "type Customer = Grace Hopper"


@pytest.mark.parametrize("is_admitted", [True, False])
def test_export_has_another_episodes_text_only_if_the_policy_was_given_it(orders, tmp_path, is_admitted):
    failed, verified = orders
    source = Source(verified.id, 0, 0, "episodic", 0.1, is_admitted, segment=1)
    with Store() as store:
        store.save(replace(failed, id="other", steps=[replace(failed.steps[0], recalled=(source,))]))
    page = export_page(["other"], tmp_path)
    assert ("K7M2" in page) == is_admitted
    assert "restored/good1" not in page


def test_gif_has_a_frame_for_each_page(orders, tmp_path):
    with open_repository() as repository:
        export_episodes(repository, ["fail"], tmp_path / "run.gif")
    assert Image.open(tmp_path / "run.gif").n_frames == 6


def test_export_refuses_an_unknown_suffix(orders, tmp_path):
    with open_repository() as repository, pytest.raises(InputError, match=r"got run\.pdf"):
        export_episodes(repository, ["fail1"], tmp_path / "run.pdf")


@pytest.fixture
def explain_episode(orders, monkeypatch, capsys):
    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["memonaut", "replay", "--explain", *arguments])
        main()
        return capsys.readouterr().out

    return run_command


def test_explain_prints_the_writes_the_suspect_and_the_verified_run(explain_episode):
    output = explain_episode("fail1")
    assert "Step 4: create, sent with approval: POST" in output
    assert "most likely first:\n  Step 2: type Customer = Ada\n" in output
    assert "Verified run, step 2: type Customer = Grace Hopper" in output
    assert "Compared with the verified run good1" in output


def test_explain_as_json_counts_steps_from_zero(explain_episode):
    assert json.loads(explain_episode("fail1", "--json"))["suspects"][0]["step_index"] == 1


def test_explain_names_no_suspect_in_a_verified_episode(explain_episode):
    assert json.loads(explain_episode("good1", "--json"))["suspects"] == []
