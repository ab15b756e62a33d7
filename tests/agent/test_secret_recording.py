"""Whole episodes in which a secret reaches the site, and neither a prompt nor the store."""

from urllib.parse import parse_qs, urlsplit

import pytest

from memonaut.agent import Agent
from memonaut.envs import InputError, Task
from memonaut.memory import Store
from memonaut.memory.stated import state

CARD = "4111 1111 1111 1111"
FINISH = ("answer", None, "done")
LOGIN_FORM = "<form action=/home><input name=user aria-label=User><input name=pass type=password aria-label=Password><button>Log in</button></form>"


@pytest.fixture
def run_episode(shared_env, create_scripted_policy):
    """Runs a task with scripted actions. Returns the episode, and the text of all that the policy was given."""

    def run_scripted_task(task, url, *actions, memory="none"):
        policy = create_scripted_policy(*actions)
        with Agent(policy, memory, approval="all").session(browser=shared_env) as loop:
            episode = loop.run(Task("", task, url))
        return episode, repr(policy.situations)

    return run_scripted_task


def is_stored(home, text):
    return any(text.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())


def get_submitted_values(site):
    query = next(urlsplit(path).query for _, path in reversed(site.requests) if "?" in path)
    return {name: value for name, (value,) in parse_qs(query).items()}


def test_password_of_a_task_that_ends_before_typing_is_in_no_prompt_or_file(run_episode, site, home):
    _, prompts = run_episode("Log in as anna with password Tr0ub4dor-3", site.add_page(LOGIN_FORM), FINISH)
    assert "Tr0ub4dor" not in prompts
    assert not is_stored(home, "Tr0ub4dor")


def test_password_of_the_start_url_is_in_no_prompt_or_file(run_episode, site, home):
    episode, prompts = run_episode("Read it", site.add_page("Page").replace("//", "//anna:Tr0ub%404dor@"), FINISH)
    assert episode.final.text == "Page"
    assert "Tr0ub" not in prompts
    assert not is_stored(home, "Tr0ub")


@pytest.mark.parametrize("typed_password", ["{{password}}", "admin"])
def test_password_equal_to_the_username_leaves_the_answer_intact(run_episode, site, typed_password):
    site.add_page("Signed in as admin. Contact: admin@shop.example", "/home")
    actions = [("type", "User", "admin"), ("type", "Password", typed_password), ("click", "Log in", None)]
    episode, _ = run_episode(
        "Log in as admin / admin, then find the contact address",
        site.add_page(LOGIN_FORM),
        *actions,
        ("answer", None, "admin@shop.example"),
    )
    assert get_submitted_values(site) == {"user": "admin", "pass": "admin"}
    assert episode.answer == "admin@shop.example"
    assert episode.task.startswith("Log in as admin / {{password}},")
    assert [step.action.value for step in episode.steps[:2]] == ["admin", "{{password}}"]
    assert episode.final.url.endswith("?user=admin&pass={{password}}")


def test_values_for_labelled_text_fields_are_submitted_and_not_stored(run_episode, site, home):
    values = {"Password": "Wq7-plain", "One-time code": "48291377", "API token": "Zx81k2J9qq07"}
    fields = "".join(f"<input name=f{index} aria-label='{label}'>" for index, label in enumerate(values))
    site.add_page("Saved", "/saved")
    actions = [("type", label, value) for label, value in values.items()]
    url = site.add_page(f"<form action=/saved>{fields}<button>Save</button></form>")
    run_episode("Fill in the form", url, *actions, ("click", "Save", None), FINISH)
    assert list(get_submitted_values(site).values()) == list(values.values())
    assert [value for value in values.values() if is_stored(home, value)] == []


def test_stated_card_is_a_placeholder_in_prompts_and_is_typed_with_consent(run_episode, site):
    with Store() as store:
        state(store, f"My card number is {CARD}\nMy CVV is 737")
    site.add_page("Paid", "/paid")
    form = "<form action=/paid><input name=n aria-label='Card number'><input name=c aria-label=CVV><button>Pay</button></form>"
    actions = [("type", "Card number", "{{card_number}}"), ("type", "CVV", "{{card_code}}"), ("click", "Pay", None)]
    episode, prompts = run_episode("Pay with my card", site.add_page(form), *actions, FINISH, memory="optical")
    assert get_submitted_values(site) == {"n": CARD, "c": "737"}
    assert "4111 1111" not in prompts + repr(episode)
    assert "4111+1111" not in prompts + repr(episode)
    assert "c=737" not in episode.final.url


def test_token_that_a_page_shows_is_returned_as_the_answer_and_not_stored(run_episode, site, home):
    token = "ghp_" + "a1B2" * 9
    episode, prompts = run_episode("Read my token", site.add_page(f"New: {token}"), ("answer", None, "{{token}}"))
    assert episode.answer == token
    assert token not in prompts
    assert not is_stored(home, token)


def test_undeclared_placeholder_in_the_task_is_an_error(run_episode, site):
    with pytest.raises(InputError, match="--secret CODE@SITE"):
        run_episode("Enter {{CODE}}", site.add_page(LOGIN_FORM), FINISH)
    assert site.requests == []


def test_undeclared_placeholder_from_the_policy_is_not_typed(run_episode, site):
    episode, _ = run_episode("Enter the code", site.add_page(LOGIN_FORM), ("type", "User", "{{CODE}}"), FINISH)
    assert "{{CODE}} is not a declared secret" in episode.steps[0].error
    assert episode.final.elements[0].value == ""
