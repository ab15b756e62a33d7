"""The agent loop with scripted policies: its limits, its record, and the settings of `Agent`."""

import io

import pytest
from PIL import Image

from memonaut.agent import Agent, Decision
from memonaut.envs import Action, InputError, Secret, Task
from memonaut.memory import Store

COUNTER_PAGE = "<button onclick='n.innerText++'>More</button><button>Nothing</button><p id=n>0"
HINT_BOX = (5, 303, 100, 314)  # of the line that shows the password, in pixels
MAX_MASK_BRIGHTNESS = 40


def load_only_episode():
    with Store() as store:
        (header,) = store.headers()
        return store.load(header.id)


@pytest.fixture
def run_on_page(shared_env, site):
    """Return a function that runs a policy on a page in the shared browser, with further keywords for `Agent`."""

    def run_policy(policy, html=COUNTER_PAGE, **settings):
        with Agent(policy, "none", **settings).session(browser=shared_env) as loop:
            return loop.run(Task("", "Count", site.add_page(html)))

    return run_policy


def test_episode_is_stored_after_each_step(run_on_page, create_scripted_policy):
    snapshots = []
    policy = create_scripted_policy(("click", "More", None), ("answer", None, "one"))
    episode = run_on_page(policy, on_step=lambda _: snapshots.append(load_only_episode()))
    assert (snapshots[0].status, len(snapshots[0].steps), snapshots[0].final.lines[-1]) == ("running", 1, "1")
    assert (episode.status, episode.answer, episode.success) == ("answered", "one", None)
    assert load_only_episode() == episode
    assert set(episode.steps[0].seconds) == {"recall", "decide", "act"}


@pytest.mark.parametrize(
    "button, limits, expected_status, expected_step_count",
    [("Nothing", {}, "stuck", 3), ("More", {"max_steps": 5}, "max_steps", 5)],
)
def test_episode_ends_at_a_limit(
    run_on_page, create_scripted_policy, button, limits, expected_status, expected_step_count
):
    episode = run_on_page(create_scripted_policy(("click", button, None)), **limits)
    assert (episode.status, len(episode.steps)) == (expected_status, expected_step_count)


def test_episode_times_out_after_max_seconds(run_on_page, create_scripted_policy):
    episode = run_on_page(create_scripted_policy(("click", "More", None)), max_seconds=0.001)
    assert episode.status == "timeout"
    assert len(episode.steps) <= 1


def test_policy_is_told_the_steps_left(run_on_page, create_scripted_policy):
    policy = create_scripted_policy(("click", "More", None))
    run_on_page(policy, max_steps=2)
    assert [situation.steps_left for situation in policy.situations] == [2, 1]


def test_cyclic_action_is_reported_as_ineffective_before_the_episode_ends(run_on_page, create_scripted_policy):
    policy = create_scripted_policy(("click", "Box", None))
    episode = run_on_page(policy, "<input type=checkbox aria-label=Box>")
    assert [situation.ineffective_actions for situation in policy.situations] == [
        [],
        [],
        [],
        [],
        [episode.steps[0].action],
    ]


def test_click_by_coordinates_is_recorded_with_its_element_and_its_point(run_on_page):
    class PointingPolicy:
        name = "pointing"

        def decide(self, situation, latents):
            return Decision(Action("click", point=(20.0, 15.0)))

    run_on_page(PointingPolicy(), max_steps=1)
    (step,) = load_only_episode().steps
    assert step.observation.element(step.action.element).name == "More"
    assert step.action.point == (20.0, 15.0)


def test_action_that_approve_refuses_is_skipped_and_reported_to_the_policy(run_on_page, create_scripted_policy):
    policy = create_scripted_policy(("click", "More", None), ("answer", None, ""))
    episode = run_on_page(policy, approve=lambda action, observation: action.kind != "click")
    assert episode.final.lines[-1] == "0"
    assert "refused" in policy.situations[1].history[0].error


@pytest.mark.parametrize(
    "error, expected_status", [(KeyboardInterrupt(), "interrupted"), (ZeroDivisionError(), "error")]
)
def test_episode_is_stored_when_the_policy_raises(run_on_page, create_scripted_policy, error, expected_status):
    with pytest.raises(type(error)):
        run_on_page(create_scripted_policy(("click", "More", None), error))
    episode = load_only_episode()
    assert (episode.status, len(episode.steps)) == (expected_status, 1)


@pytest.mark.parametrize("is_declared, is_approved", [(True, True), (False, True), (False, False)])
def test_no_file_contains_a_secret_or_a_typed_password(site, home, create_scripted_policy, is_declared, is_approved):
    url = site.add_page(
        "<p style='position:absolute;margin:0;top:300px;left:0'>Hint: swordfish99</p>"
        "<input type=password aria-label=Key oninput='document.title=value'>"
    )
    typed_text = "{{key}}" if is_declared else "swordfish99"
    policy = create_scripted_policy(
        ("hover", "Key", None), ("type", "Key", typed_text), ("answer", None, "swordfish99")
    )
    secrets = {"key": Secret("swordfish99", "127.0.0.1")} if is_declared else {}

    def assert_no_leak(episode):
        if not is_declared and len(episode.steps) < 2:
            return  # the text is known to be a password only once it is typed
        paths = [path for path in home.rglob("*") if path.is_file()]
        assert [path for path in paths if b"swordfish" in path.read_bytes()] == []
        images = [Image.open(io.BytesIO(path.read_bytes())) for path in paths if path.suffix == ".jpg"]
        assert max(image.convert("L").crop(HINT_BOX).getextrema()[1] for image in images) < MAX_MASK_BRIGHTNESS

    def approve(action, observation):
        return is_approved or action.kind != "type"

    agent = Agent(policy, "none", secrets=secrets, on_step=assert_no_leak, approve=approve)
    episode = agent.run("Log in with swordfish99", url=url)
    assert_no_leak(episode)
    assert episode.status == "answered"
    assert "swordfish" not in repr(policy.situations[0 if is_declared else -1])


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"memory": "photographic"}, "no memory mode 'photographic'"),
        ({"max_steps": 0}, "max_steps must be at least 1, got 0"),
        ({"max_seconds": float("nan")}, "max_seconds must be above 0, got nan"),
        ({"dialect": "fara2"}, "dialect must be one of"),
        ({"upload_dir": "no/such/directory"}, "no/such/directory"),
    ],
)
def test_invalid_setting_raises_an_error_that_names_it(settings, message):
    with pytest.raises(InputError, match=message):
        Agent(**settings)


@pytest.mark.parametrize("keyword, nearest", [("max_step", "max_steps"), ("alowed_domains", "allowed_domains")])
def test_unknown_keyword_error_names_agent_and_the_nearest_keyword(keyword, nearest):
    with pytest.raises(TypeError, match=f"Agent .*'{keyword}'.*'{nearest}'"):
        Agent(**{keyword: 1})
