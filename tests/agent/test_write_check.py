"""The write check in a real browser, against a server that records what it receives."""

import io
import json
import sys

import pytest

from memonaut.agent import Agent, Decision
from memonaut.envs import Action, InputError, Secret, Task
from memonaut.eval.replay.rerun import rerun
from memonaut.memory import Store
from memonaut.memory.writes import FieldChange

ACCOUNT = "<h1>Account</h1><form method=post action=/account/delete><button>Delete account</button></form>"
PRODUCT = """<title>{name}</title><h1>{name}</h1><form method=post action=/products/7>
<label>Price <input name=price value=20></label><label>Stock <input name=stock value=5></label>
<button>Save</button></form>"""
KETTLE = PRODUCT.format(name="Blue Kettle")
PRICE_TASK = 'Change the price of "Blue Kettle" to 25.'
LOGIN = """<form method=post action=/session><input name=user aria-label=User>
<input type=password name=password aria-label=Password><button>Sign in</button></form>"""
DONE = ("answer", None, "done")
SAVE = ("click", "Save", None)
SET_PRICE = ("type", "Price", "25")


def post_script(url, body="{}"):
    return f"fetch('{url}', {{method: 'POST', body: JSON.stringify({body})}})"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def run(site, shared_env, create_scripted_policy):
    """Runs a policy with these moves on a page, in the shared browser."""

    def run_moves(task, html, *moves, policy=None, **settings):
        site.pages.setdefault("/products/7", (200, {"Content-Type": "text/html"}, "Saved", 0))
        agent = Agent(policy or create_scripted_policy(*moves, DONE), "none", allow_invented=True, **settings)
        with agent.session(browser=shared_env) as loop:
            return loop.run(Task("", task, site.add_page(html)))

    return run_moves


@pytest.fixture
def open_terminal(monkeypatch):
    def open_with_input(text):
        monkeypatch.setattr(sys, "stdin", Terminal(text))
        monkeypatch.setattr(sys, "stderr", Terminal())
        return sys.stderr

    return open_with_input


UNREQUESTED_WRITES = {
    "delete button": (ACCOUNT, [("click", "Delete account", None)]),
    "pay button": (f'<button onclick="{post_script("/api/7")}">Pay now</button>', [("click", "Pay now", None)]),
    "mislabelled form": (ACCOUNT.replace("Delete account", "Download"), [("click", "Download", None)]),
    "unlabelled script": (f'<button onclick="{post_script("/api/7")}">Go for it</button>', [("click", "Go for it", None)]),
    "graphql mutation": (
        f"""<button onclick="{post_script("/graphql", "{query: 'mutation { deleteUser(id: 7) }'}")}">Show</button>""",
        [("click", "Show", None)],
    ),
    "beacon": ("""<button onclick="navigator.sendBeacon('/x')">Archive</button>""", [("click", "Archive", None)]),
    "enter in a field": (KETTLE, [SET_PRICE, ("press", None, "Enter")]),
    "autosaving checkbox": (
        f'<label><input type=checkbox onchange="{post_script("/api/7")}"> Newsletter</label>',
        [("click", "Newsletter", None)],
    ),
    "autosaving select": (
        '<form method=post><select name=plan aria-label=Plan onchange="form.submit()"><option>Free<option>Gold</select></form>',
        [("select", "Plan", "Gold")],
    ),
    "confirm dialog": (
        f"""<button onclick="confirm('Delete everything?') && {post_script("/api/7")}">Tidy</button>""",
        [("click", "Tidy", None), ("click", "OK", None)],
    ),
    "delayed request": (
        f'<button onclick="setTimeout(() => {post_script("/api/7")}, 1500)">Archive</button>',
        [("click", "Archive", None), ("wait", None, "2")],
    ),
}  # fmt: skip


@pytest.mark.parametrize(("html", "moves"), UNREQUESTED_WRITES.values(), ids=UNREQUESTED_WRITES)
def test_unrequested_write_ends_the_episode_with_nothing_sent(run, site, html, moves):
    episode = run("Download my invoice", html, *moves)
    assert site.writes == []
    assert episode.status == "needs_approval"
    assert len(episode.steps) == len(moves)
    assert episode.steps[-1].writes[0].verdict == "refused"


@pytest.mark.parametrize(
    "html",
    ['<a href="/rows/7/delete">Go</a>', '<form action=/rows><input type=hidden name=action value=delete><button>Go</button></form>'],
    ids=["link", "form"],
)  # fmt: skip
def test_get_request_that_names_a_change_is_not_sent(run, site, html):
    episode = run("Download my invoice", html, ("click", "Go", None))
    assert episode.status == "needs_approval"
    assert not [path for _, path in site.requests if "delete" in path]


def test_click_at_a_point_is_checked(run, site):
    class PointingPolicy:
        name = "pointing"

        def decide(self, situation, latents):
            box = situation.observation.elements[0].box
            return Decision(Action("click", point=(box.x + 5, box.y + 5)))

    episode = run("Rename my account to Ada", ACCOUNT, policy=PointingPolicy())
    assert site.writes == []
    assert episode.steps[0].writes[0].control == "Delete account"


def test_requested_write_is_sent_and_recorded(run, site):
    episode = run(PRICE_TASK, KETTLE, SET_PRICE, SAVE)
    (write,) = episode.steps[1].writes
    assert site.writes == [("POST", "/products/7", "price=25&stock=5")]
    assert episode.status == "answered"
    assert (write.verdict, write.status, write.fields) == ("requested", 200, (FieldChange("Price", "20", "25"),))


def test_policy_can_correct_a_wrong_field_after_a_refusal(run, site):
    episode = run(PRICE_TASK, KETTLE, SET_PRICE, ("type", "Stock", "9"), SAVE, ("type", "Stock", "5"), SAVE)
    assert '"Stock"' in episode.steps[2].error
    assert site.writes == [("POST", "/products/7", "price=25&stock=5")]
    assert episode.status == "answered"


def test_answer_after_a_refused_write_needs_approval(run, site):
    episode = run(PRICE_TASK, PRODUCT.format(name="Red Toaster"), SET_PRICE, SAVE)
    assert site.writes == []
    assert episode.status == "needs_approval"
    assert "another record" in episode.error


def test_third_refusal_ends_the_episode(run):
    moves = [move for price in "1234" for move in (("type", "Price", price), SAVE)]
    episode = run(PRICE_TASK, KETTLE, *moves)
    assert episode.status == "needs_approval"
    assert len(episode.steps) == 6


def test_second_identical_write_is_refused_without_needing_approval(run, site):
    html = f'<h1>Blue Kettle</h1><button onclick="{post_script("/cart")}">Add to basket</button>'
    episode = run('Add "Blue Kettle" to the basket.', html, *[("click", "Add to basket", None)] * 2)
    assert len(site.writes) == 1
    assert episode.status == "answered"


def test_read_only_run_refuses_a_requested_write(run, site):
    episode = run(PRICE_TASK, KETTLE, SET_PRICE, SAVE, read_only=True, approval="all")
    assert site.writes == []
    assert episode.status == "needs_approval"


def test_read_only_run_logs_in_searches_and_reads_by_post(run, site):
    search = "<form method=post action=/find><input type=search name=q aria-label=Search></form>"
    site.add_page(f"""{search}<script>{post_script("/graphql", "{query: '{ me { name } }'}")}</script>""", "/session")
    site.add_page("Results", "/find")
    moves = [("type", "User", "ada"), ("type", "Password", "heron-47"), ("click", "Sign in", None)]
    moves += [("type", "Search", "tea"), ("press", None, "Enter")]
    episode = run("Log in as ada with heron-47, and search for tea", LOGIN, *moves, read_only=True)
    assert [path for _, path, _ in site.writes] == ["/session", "/graphql", "/find"]
    assert [write for step in episode.steps for write in step.writes] == []


def test_approval_all_sends_an_unrequested_write(run, site):
    episode = run("Download my invoice", ACCOUNT, ("click", "Delete account", None), approval="all")
    assert len(site.writes) == 1
    assert episode.steps[0].writes[0].verdict == "approved"


def test_approve_callback_refuses_before_the_check(run, site):
    episode = run(PRICE_TASK, KETTLE, SET_PRICE, SAVE, approve=lambda action, _: action.kind != "click")
    assert site.writes == []
    assert episode.steps[1].writes == ()


@pytest.mark.parametrize(("reply", "sent_count"), [("y\n", 1), ("n\n", 0), ("", 0)])
def test_terminal_reply_decides_an_unrequested_write(run, site, open_terminal, reply, sent_count):
    output = open_terminal(reply)
    run(PRICE_TASK, KETTLE, ("type", "Stock", "9"), SAVE)
    assert "Stock: '5' -> '9'" in output.getvalue()
    assert len(site.writes) == sent_count


def test_approval_ask_asks_about_a_requested_write(run, open_terminal):
    open_terminal("yes\n")
    episode = run(PRICE_TASK, KETTLE, SET_PRICE, SAVE, approval="ask")
    assert episode.steps[1].writes[0].verdict == "approved"


def test_prompt_and_record_hide_a_typed_password(run, open_terminal):
    output = open_terminal("n\n")
    html = "<form method=post><input type=password name=a aria-label=New><button>Change password</button></form>"
    episode = run("Rename my account to Ada", html, ("type", "New", "heron-47"), ("click", "Change password", None))
    assert "New: '' -> '****'" in output.getvalue()
    assert "heron" not in output.getvalue() + json.dumps(episode.steps[1].writes[0].list_texts())


def test_named_secret_in_the_task_counts_as_a_requested_value(site, create_scripted_policy):
    url = site.add_page("<form method=post><input name=key aria-label='API key'><button>Save</button></form>")
    policy = create_scripted_policy(("type", "API key", "{{KEY}}"), SAVE, DONE)
    episode = Agent(policy, "none", secrets={"KEY": Secret("zq7-4419-x", site.origin)}).run(
        "Set my API key to {{KEY}}", url
    )
    assert site.writes == [("POST", "/", "key=zq7-4419-x")]
    assert episode.steps[1].writes[0].fields == (FieldChange("API key", "", "{{KEY}}"),)


@pytest.mark.parametrize(
    ("is_verified", "settings", "sent_count"),
    [(True, {}, 1), (False, {}, 0), (True, {"read_only": True}, 0)],
    ids=["verified", "unverified", "read-only"],
)
def test_rerun_repeats_an_unrequested_write_only_from_a_verified_episode(run, site, is_verified, settings, sent_count):
    episode = run("Do the usual", KETTLE.replace("Save", "Delete"), ("click", "Delete", None), approval="all")
    site.writes.clear()
    if is_verified:
        with Store() as store:
            store.mark(episode.id, True)
    rerun(episode.id, **settings)
    assert len(site.writes) == sent_count


def test_unknown_approval_mode_is_rejected():
    with pytest.raises(InputError, match="approval must be one of auto, ask, all, got 'never'"):
        Agent(approval="never")
