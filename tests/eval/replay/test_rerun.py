import subprocess
import sys

import pytest

from memonaut.agent import Agent, Decision
from memonaut.envs import Action, Secret
from memonaut.eval import evaluate
from memonaut.eval.replay.rerun import rerun
from memonaut.eval.results.run_directory import read_results

FRUITS = ["Apples", "Plums", "Figs"]
BUY_LINK = "<a href=/buy?{0}>Buy</a>"
CARDS = "".join(f"<div><h3>{name}</h3><p>Fresh today</p>{BUY_LINK.format(name)}</div>" for name in FRUITS)
TABLE_ROWS = "".join(
    f"<tr><td>{BUY_LINK.format(name)}<td>{name}<td>Fresh today" for name in ["Plums", "Apples", "Figs"]
)
GRID_CELLS = "".join(f"<div><h3>{name}</h3>{BUY_LINK.format(name)}</div>" for name in ["Figs", "Apples", "Plums"])
TALL_ROWS = "".join(
    f"<p style=height:500px>{name} <button onclick=\"location='/buy?{name}'\">BUY</button>" for name in FRUITS
)
LAYOUTS = {
    "table": f"<table>{TABLE_ROWS}</table>",
    "grid": f"<div style='display:flex;gap:60px'>{GRID_CELLS}</div>",
    "below the viewport": f"<div style=height:1500px>News</div>{TALL_ROWS}",
}
CARDS_WITHOUT_PLUMS = CARDS.replace("Plums", "Pears") + "<a href=/buy?more>More</a>"


class BuyingPolicy:
    name = "buyer"

    def decide(self, situation, latents):
        if situation.history:
            return Decision(Action("answer", value="$4.20"))
        return Decision(Action("click", situation.observation.elements[1].id))


@pytest.fixture
def purchase_id(site):
    site.add_page("<title>Paid</title>Total: $4.20", "/buy")
    episode = Agent(BuyingPolicy(), "none").run("Buy plums", site.add_page(f"<title>Shop</title>{CARDS}"))
    site.requests.clear()
    return episode.id


def list_purchases(site):
    return [path for _, path in site.requests if path.startswith("/buy")]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_duplicate_label_is_matched_by_its_context_in_another_layout(purchase_id, site, layout):
    site.add_page(LAYOUTS[layout])
    result = rerun(purchase_id)
    assert result.divergence is None
    assert result.episode.answer == "$4.20"
    assert list_purchases(site) == ["/buy?Plums"]


def test_missing_element_diverges_without_a_click(purchase_id, site):
    site.add_page(CARDS_WITHOUT_PLUMS)
    divergence = rerun(purchase_id).divergence
    assert (divergence.step, divergence.action) == (0, "click Buy (Plums)")
    assert list_purchases(site) == []


def test_heal_lets_the_policy_continue_from_the_divergence(purchase_id, site, create_scripted_policy):
    site.add_page(CARDS_WITHOUT_PLUMS)
    policy = create_scripted_policy(("click", "More", None), ("click", "More", None), ("answer", None, "done"))
    result = rerun(purchase_id, heal=True, policy=policy, memory="none")
    assert result.divergence.step == 0
    assert result.episode.status == "answered"
    assert list_purchases(site) == ["/buy?more"]


def test_command_reports_an_outdated_answer_without_importing_torch(purchase_id, site):
    site.add_page("<title>Paid</title>Total: $5.10", "/buy")
    script = (
        "import atexit, sys, memonaut.cli.main as m; atexit.register(lambda: print('torch' in sys.modules)); m.main()"
    )
    command = [sys.executable, "-c", script, "replay", purchase_id, "--rerun"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 1
    assert "Diverged at step 2" in process.stdout
    assert process.stdout.endswith("False\n")


def test_recorded_password_must_be_given_again_as_a_secret(site, create_scripted_policy):
    policy = create_scripted_policy(("type", "Key", "hunter2!"), ("press", None, "Enter"), ("answer", None, "done"))
    url = site.add_page("<form><input type=password name=k aria-label=Key></form>")
    episode = Agent(policy, "none").run("Log in with hunter2!", url)
    assert "--secret password@SITE" in rerun(episode.id).divergence.reason
    assert rerun(episode.id, secrets={"password": Secret("changed1", site.origin)}).divergence is None
    assert ("127.0.0.1", "/?k=changed1") in site.requests


def test_suite_episode_is_scored_again_by_its_checker(tmp_path):
    evaluate("miniwob", tmp_path, only=["enter-text"], limit=1)
    (recorded,) = read_results(tmp_path).values()
    result = rerun(recorded.episode, tmp_path)
    assert recorded.success
    assert result.episode.success
    assert result.divergence is None
