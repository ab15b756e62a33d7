from memonaut.agent import Agent
from memonaut.envs import Task
from memonaut.eval import evaluate, judge
from memonaut.eval.results.run_directory import read_results

EXPECTED_ANSWER = "zq7canary4419"


class ExplainedTask(Task):
    def check(self, page, answer):
        return answer == EXPECTED_ANSWER

    def explain_failure(self, page, answer):
        if self.id == "raises":
            raise KeyError("total")
        return [f"expected {EXPECTED_ANSWER}, got {answer}"]


def test_checker_reason_is_in_the_results_and_not_in_the_store(site, create_scripted_policy, tmp_path):
    tasks = [ExplainedTask(task_id, "Find the code", site.add_page("<p>Codes")) for task_id in ("explains", "raises")]
    evaluate(tasks, tmp_path / "run", Agent(create_scripted_policy(("answer", None, "42")), "none"))
    results = read_results(tmp_path / "run")
    assert results["explains"].rejection == [f"expected {EXPECTED_ANSWER}, got 42"]
    assert results["raises"].outcome == "failure"
    assert "explain_failure raised KeyError" in results["raises"].rejection[0]
    store_bytes = b"".join(path.read_bytes() for path in (tmp_path / "run").glob("episodes.db*"))
    assert b"Find the code" in store_bytes
    assert EXPECTED_ANSWER.encode() not in store_bytes


def test_task_files_checker_and_a_judge_each_give_their_reason(
    site, create_scripted_policy, write_task_file, server, tmp_path
):
    url = site.add_page("<p>Codes")
    checked_task = {"id": "checked", "task": "Find the code", "url": url, "expected_answer": "K7M2"}
    judged_task = {"id": "judged", "task": "Find the price", "url": url}
    evaluate(
        write_task_file(checked_task, judged_task),
        tmp_path / "run",
        Agent(create_scripted_policy(("answer", None, "42")), "none"),
    )
    server.replies = ["No price is shown. Verdict: failure"]
    judge(tmp_path / "run", server.url)
    results = read_results(tmp_path / "run")
    assert results["checked"].rejection == ["the expected answer has 'K7M2'"]
    assert results["judged"].rejection == server.replies
    replay_page = tmp_path / "run/replays" / f"{results['judged'].episode}.html"
    assert "No price is shown." in replay_page.read_text()
