import json

import pytest

from memonaut.agent import Agent
from memonaut.envs import InputError, load_tasks
from memonaut.envs.datasets.checks import parse_locator
from memonaut.eval import evaluate
from memonaut.eval.results.run_directory import read_results


def create_webarena_record(task_id, evaluator, start_url="__SHOP__/", **evaluation):
    return {
        "task_id": task_id,
        "intent": "Do it",
        "start_url": start_url,
        "sites": ["shop"],
        "eval": {"eval_types": [evaluator], **evaluation},
    }


@pytest.mark.parametrize(
    "expected, accepted, rejected",
    [
        ("12", ["It costs $12.", "12.00", "No. 12", "Total - 12"], ["112", "12.5", "12,000", "12:30", "A-12", ".12"]),
        ("12", ["(12)", "a 12-inch pan"], ["-12", "\u221212", "-$12", "minus 12", "10-12", "12 000", "12/5/2020"]),
        ("12", ["Not 13 but 12", "The number not shipped is 12"], ["not 12", "It doesn't cost $12", "13, not 12"]),
        ("12", ["12, not 13"], ["12 or 13", "11 or 12", "more than 12", "I don't think that it is 12", "12 is wrong"]),
        ("-12", ["It is -12", "-$12"], ["12", "10-12"]),
        ("1299", ["1,299", "$1,299.00", "1 299 kr", "1.299,00 €", "1'299"], ["1.299", "12,99", "11,299"]),
        ("1,299", ["1299"], ["1.299", "299"]),
        ("24.90", ["24.9", "24,90 €", "24.900"], ["24.99", "24", "24,900", "2490"]),
        ("12 kg", ["12kg", "12.0 kg"], ["12 g"]),
        ("007", ["Agent 007"], ["7"]),
        ("2024-01-05", ["On 2024-01-05."], ["2024-01-050"]),
        ("555 014 2000", ["+1 555 014 2000"], ["555 014 2001"]),
        ("New  York", ["in new york"], ["not in New York", "New Yorker"]),
        ("smoking", ["Smoking"], ["no smoking", "non-smoking"]),
        ("not found", ["It was not found"], ["found"]),
        ("no", ["No", "No, it isn't", "The answer is no.", "No it is not"], ["not", "I have no idea", "yes or no"]),
        ("нет", ["Нет."], ["Интернет", "нет идей"]),
        ("caf", ["caf"], ["café"]),
        ("कम", ["कम"], ["कमी"]),
        ("東京", ["首都は東京です"], ["京都"]),
    ],
)
def test_answer_must_assert_the_expected_value(write_task_file, expected, accepted, rejected):
    (task,) = load_tasks(write_task_file({"task": "Ask", "url": "about:blank", "answer": expected}))
    assert [answer for answer in accepted + rejected if task.checks.accepts_episode(answer, [""])] == accepted


@pytest.mark.parametrize(
    "url, is_accepted", [("/a/?x=1&q=b+c#top", True), ("/a", False), ("/ab?q=b+c", False), ("/a/b?q=b+c", False)]
)
def test_expected_url_requires_its_path_and_query_values(write_task_file, url, is_accepted):
    (task,) = load_tasks(write_task_file({"task": "Go", "url": "http://127.0.0.1:1/", "expected_url": "/a?q=b%20c"}))
    assert task.checks.accepts_episode(None, [f"http://127.0.0.1:1{url}"]) == is_accepted


@pytest.mark.parametrize(
    "references, answer, is_accepted",
    [
        ({"exact_match": "Yes"}, ' "yes" ', True),
        ({"exact_match": "Yes"}, "yes.", False),
        ({"must_include": ["0"]}, "10", False),
        ({"must_include": ["no"]}, "not", True),
        ({"must_include": ["65 |OR| 3.1"]}, "3.1", True),
    ],
)
def test_webarena_string_match_follows_the_official_rules(write_task_file, references, answer, is_accepted):
    (task,) = load_tasks(write_task_file(create_webarena_record(1, "string_match", reference_answers=references)))
    assert task.checks.accepts_episode(answer, [""]) == is_accepted


@pytest.mark.parametrize(
    "script",
    ["document.cookie", "document.querySelector('a').value;fetch('/')", "func:f()", "document.querySelector(x).value"],
)
def test_locator_with_other_code_than_lookups_is_rejected(script):
    assert parse_locator(script) is None


def create_page_record(task_id, url, locator, text, start_url="__SHOP__/"):
    target = {"url": url, "locator": locator, "required_contents": {"must_include": [text]}}
    return create_webarena_record(task_id, "program_html", start_url, program_html=[target])


def test_task_with_an_unfilled_placeholder_is_refused(write_task_file, tmp_path):
    path = write_task_file(create_webarena_record(0, "url_match", reference_url="__SHOP__/cart"))
    with pytest.raises(InputError, match="--site SHOP=URL"):
        evaluate(path, tmp_path / "out")


def test_task_with_a_missing_login_is_refused(site, write_task_file, tmp_path, monkeypatch):
    record = create_webarena_record(0, "url_match", reference_url="__SHOP__/cart") | {
        "storage_state": "./.auth/shop.json"
    }
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"\.auth/shop\.json"):
        evaluate(write_task_file(record), "out", sites={"SHOP": site.origin})


def test_webarena_tasks_are_checked_on_live_pages(site, write_task_file, tmp_path, create_scripted_policy, monkeypatch):
    site.add_page("<title>Shop</title><a href='/cart?item=4' onclick='localStorage.cart=\"Tea &amp; jam\"'>Buy</a>")
    site.add_page(
        "<title>Cart</title><p id=in></p><script>document.querySelector('#in').innerText = localStorage.cart + document.cookie</script>",
        "/cart",
    )
    path = write_task_file(
        create_webarena_record("url", "url_match", reference_url="__SHOP__/other |OR| __SHOP__/cart?item=4"),
        create_page_record("text", "__SHOP__/cart", "document.querySelector('#in').outerText", "tea & jam"),
        create_page_record("missing", "last", "document.querySelector('#missing').outerText", "tea"),
        create_page_record("code", "func:__import__('os').mkdir('executed')", "", "tea"),
        create_webarena_record("unknown", "page_image_query"),
        create_page_record("login", "last", "", "who=ada", "__SHOP__/ |AND| __SHOP__/cart")
        | {"storage_state": "./.auth/shop.json"},
    )
    monkeypatch.chdir(tmp_path)
    cookie = {"name": "who", "value": "ada", "url": site.origin}
    (tmp_path / ".auth").mkdir()
    (tmp_path / ".auth/shop.json").write_text(json.dumps({"cookies": [cookie]}))
    policy = create_scripted_policy(("click", "Buy", None), ("answer", None, "done"))
    summary = evaluate(path, "out", Agent(policy, "none"), sites={"SHOP": site.origin})
    verdicts = {task_id: result.success for task_id, result in read_results(tmp_path / "out").items()}
    assert verdicts == {"url": True, "text": True, "missing": False, "code": None, "unknown": None, "login": True}
    assert summary["success_rate"] == 0.75
    assert not (tmp_path / "executed").exists()
    assert [tab.title for tab in policy.situations[-2].observation.tabs] == ["Shop", "Cart"]
