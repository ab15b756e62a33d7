"""The viewer, an exported page and the report, in Chromium and in Firefox."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from memonaut.agent import Agent, Decision
from memonaut.envs import Action
from memonaut.eval.replay.export import export_episodes, write_linked_page
from memonaut.eval.replay.repository import EpisodeRepository, open_repository
from memonaut.eval.replay.server import serve_viewer
from memonaut.eval.results.metrics import Result
from memonaut.eval.results.report import write_report
from memonaut.eval.results.run_directory import ArmOutput, write_json
from memonaut.memory import Episode, Source, Store
from memonaut.memory.ageing import age
from memonaut.memory.episodes import AttendedWord

MARKUP = "</script><img src=/missing onerror=document.title='broken'>%DATA%"
IMAGE_WIDTHS = "Promise.all([...document.querySelectorAll('{}')].map((e) => (e.loading = 'eager', e.decode().then(() => e.naturalWidth))))"


class CodePolicy:
    name = "code"

    def decide(self, situation, latents):
        has_code = any("K7M2" in line for line in situation.recalled.lines)
        return Decision(Action("type", 3, "K7M2") if has_code else Action("give_up", value="no code"))


@pytest.fixture
def viewer_url(orders):
    with open_repository() as repository, serve_viewer(repository, lambda: Agent(CodePolicy(), "text")) as url:
        yield url


def save_episodes(*episodes):
    with Store() as store:
        for episode in episodes:
            store.save(episode)


def test_failed_episode_opens_on_its_suspect_step_and_links_to_the_verified_run(browser, viewer_url):
    browser.open_url(f"{viewer_url}#/episode/fail1")
    browser.wait_for_text("WHY IT FAILED")
    assert browser.list_texts(".suspect-entry .claim")[0] == "Step 2type Customer = Ada"
    assert 'only a part of "Ada Lovelace King"' in browser.list_texts(".suspect-entry li")[0]
    assert "Customer: Ada" in browser.list_texts(".write")[0]
    browser.click_element(".suspect-entry a", "Verified run, step 2")
    browser.wait_until("document.querySelector('.action')?.textContent === 'type Customer = Grace Hopper'")


def test_wrong_value_is_marked_as_suspect_and_has_no_green_badge(browser, viewer_url):
    browser.open_url(f"{viewer_url}#/episode/fail1/2")
    assert "Suspect step" in browser.wait_for_text("occurs in the task")
    assert browser.list_texts(".action-card .badge.good") == []


def test_legend_and_action_card_name_workflow_fallback_and_approved_steps(browser, viewer_url):
    browser.open_url(f"{viewer_url}#/episode/good1")
    browser.wait_for_text("No model was asked")
    assert {"workflow step", "fallback policy", "write approved by you"} <= set(browser.list_texts(".legend span"))
    for _ in range(3):
        browser.press_key("ArrowRight")
    browser.wait_for_text("step 4 of 5")
    assert browser.list_texts(".action-card .badge") == ["fallback", "approved by you"]


def test_source_link_opens_its_step_with_the_text_boxed_and_in_view(browser, viewer_url):
    browser.open_url(f"{viewer_url}#/episode/good1/3")
    browser.click_element(".claim a", "seen at step 1")
    style = browser.wait_until("document.querySelector('.highlight')?.style.cssText")
    assert style == "left: 50%; top: 90%; width: 10%; height: 5%;"
    assert browser.is_in_window(".highlight")
    assert "step 1 of 5" in browser.wait_for_text("boxed in yellow")


def test_memory_card_labels_scores_gives_reasons_and_links_to_the_attended_step(browser, viewer_url, orders):
    failed, _ = orders
    attention = (AttendedWord(step=1, line=0, word=0, share=1.0),)
    block = Source(failed.id, 0, 1, "working", 0.88, admitted=False, attention=attention, gate_result="block_limit")
    failed.steps[2] = replace(failed.steps[2], recalled=(*failed.steps[2].recalled, block))
    save_episodes(failed)
    browser.open_url(f"{viewer_url}#/episode/fail1/3")
    text = browser.wait_for_text("gate score 0.88")
    assert "100% of attention" in text
    assert "at most 4 blocks" in text
    assert browser.list_texts(".recalled-text") == ["on Orders\n- Access code: K7M2"]
    browser.click_element(".heading a", "steps 1")
    browser.wait_for_text("step 2 of 5")


def test_what_if_result_states_its_settings_and_is_cleared_when_they_change(browser, viewer_url):
    browser.open_url(f"{viewer_url}#/episode/good1/3")
    browser.click_element(".admitted input")
    browser.click_element("button.primary")
    assert "With memory text, without step 1:" in browser.wait_for_text("differs")
    browser.click_element(".admitted input")
    assert browser.list_texts(".what-if-result") == [""]
    browser.click_element("button.primary")
    browser.wait_for_text("With memory text:")
    browser.set_value(".card select", "none")
    assert browser.list_texts(".what-if-result") == [""]


def test_narrow_window_shows_the_page_with_its_action_and_a_readable_list(browser, viewer_url):
    browser.open_url(viewer_url)
    browser.wait_for_text("2 episodes")
    assert browser.evaluate("document.querySelector('td.task').clientWidth") > 250
    assert not browser.has_horizontal_overflow()
    browser.click_element("td.task a", "Grace")
    browser.wait_for_text("step 1 of 5")
    assert browser.is_in_window(".stage img")
    assert browser.is_in_window(".action")
    assert not browser.has_horizontal_overflow()


def test_theme_search_ticks_and_scroll_position_survive_reload_and_back(browser, viewer_url):
    long_task = "Check the order. " * 30 + "Then find plums."
    save_episodes(
        *(Episode(long_task, "https://shop.test/", f"long{index}", status="answered") for index in range(130))
    )
    browser.open_url(viewer_url)
    browser.wait_for_text("132 episodes")
    browser.set_value(".search", "plums")
    browser.click_element("#theme")
    browser.click_element("td.tick input")
    browser.click_element("button.more")
    scroll_y = browser.evaluate(
        "new Promise((resolve) => { addEventListener('scrollend', () => resolve(Math.round(scrollY))); scrollTo(0, document.body.scrollHeight - 900); })"
    )
    read_state = (
        "[document.documentElement.style.colorScheme, document.querySelector('.status').innerText.match(/\\d+/g)]"
    )
    browser.reload_page()
    browser.wait_until(f"Math.round(scrollY) === {scroll_y}")
    assert browser.evaluate(read_state) == ["dark", ["130", "1"]]
    browser.click_element("tr:last-child td.task a")
    browser.wait_for_text("Summary")
    browser.evaluate("history.back()")
    browser.wait_until(f"Math.round(scrollY) === {scroll_y}")
    assert browser.evaluate(read_state) == ["dark", ["130", "1"]]


def test_outcome_filter_narrows_the_list(browser, viewer_url):
    browser.open_url(viewer_url)
    browser.wait_for_text("2 episodes")
    browser.set_value("select[aria-label=outcome]", "failed")
    assert browser.list_texts("td.task a") == ['Add an order for "Ada Lovelace King".']


def test_two_ticked_episodes_open_at_their_first_difference(browser, viewer_url):
    browser.open_url(viewer_url)
    browser.click_element("tr:first-child input")
    browser.click_element("tr:last-child input")
    browser.click_element("button", "Compare")
    browser.wait_for_text("step 2 of 5")
    assert browser.list_texts(".action") == ["type Customer = Ada", "type Customer = Grace Hopper"]


def test_markup_in_an_episode_stays_text(browser, viewer_url, orders):
    failed, _ = orders
    step = replace(failed.steps[0], error=MARKUP, observation=replace(failed.steps[0].observation, title=MARKUP))
    save_episodes(replace(failed, id="markup", task=MARKUP, answer=MARKUP, steps=[step]))
    browser.open_url(f"{viewer_url}#/episode/markup/1")
    browser.wait_for_text("step 1 of 1")
    assert browser.list_texts(".action-card .problem") == [MARKUP]
    assert browser.evaluate("document.title").startswith("</script>")
    assert browser.list_texts("[onerror]") == []


def test_running_episode_is_followed(browser, viewer_url, orders):
    running = replace(orders[1], id="live1", status="running", success=None, steps=orders[1].steps[:1])
    save_episodes(running)
    browser.open_url(f"{viewer_url}#/episode/live1")
    browser.wait_for_text("step 1 of 1")
    save_episodes(replace(running, steps=orders[1].steps[:2]))
    browser.wait_for_text("step 2 of 2")
    assert browser.evaluate("location.hash") == "#/episode/live1/2"


def test_exported_file_has_the_diagnosis_and_both_recalled_images_which_enlarge(browser, orders, tmp_path):
    with Store() as store:
        store.configure(full_size=0)
        age(store)
    with open_repository() as repository:
        export_episodes(repository, ["fail1"], tmp_path / "failed.html")
    browser.open_url((tmp_path / "failed.html").as_uri())
    assert "First difference from the verified run" in browser.wait_for_text("WHY IT FAILED")
    browser.click_element(".frame", "3 type")
    browser.wait_for_text("Thumbnail")
    assert browser.evaluate(IMAGE_WIDTHS.format(".images img")) == [384, 1280]
    browser.click_element(".images figure:last-child button")
    assert browser.evaluate(IMAGE_WIDTHS.format("dialog[open] img")) == [1280]
    assert browser.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)") == []


@pytest.fixture
def report_path(orders, tmp_path):
    """The report of a run in which the arm `none` fails a task that the arm `text` solves."""
    run_directory = tmp_path / "run"
    write_json(run_directory / "config.json", {"arms": ["none", "text"]})
    with ExitStack() as stack:
        for arm, episode in zip(("none", "text"), orders, strict=True):
            config = {"source": "apps", "policy": "some/policy", "memory": arm}
            write_json(run_directory / arm / "config.json", config)
            store = stack.enter_context(Store(run_directory / arm))
            store.save(episode)
            write_linked_page(EpisodeRepository({arm: store}), episode.id, run_directory / arm)
            result = Result.from_episode("order", "shop.add-an-order-with-a-long-template-name", episode)
            ArmOutput(run_directory / arm).add_result(
                replace(result, rejection=[] if episode.success else ["wrong customer"])
            )
    write_report(run_directory)
    return run_directory / "report.html"


def test_report_fits_a_narrow_window_and_groups_failures_by_cause(browser, report_path):
    browser.open_url(report_path.as_uri())
    text = browser.wait_for_text("Wrong value: 1 episode")
    assert "Repairs are the tasks that the baseline failed" in text
    assert browser.list_texts(".settings tr:last-child code") == ["none", "text"]
    assert not browser.has_horizontal_overflow()


def test_replay_page_has_the_rejection_and_links_to_the_other_arm_and_the_report(browser, report_path):
    browser.open_url(report_path.as_uri())
    browser.click_element("details a")
    assert "The checker rejected it." in browser.wait_for_text("wrong customer")
    browser.click_element(".reference a", "a verified run")
    browser.wait_for_text("step 1 of 5")
    assert browser.evaluate(IMAGE_WIDTHS.format(".stage img")) == [1280]
    assert browser.evaluate("location.pathname").endswith("/text/replays/good1.html")
    browser.click_element("#back", "Report")
    browser.wait_for_text("Failures by cause")
