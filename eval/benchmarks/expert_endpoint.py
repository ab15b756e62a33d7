"""A stand-in for a strong model: a task's scripted expert behind a loopback Chat Completions endpoint.

It ignores the prompt and reads the running episode directly. It measures how often a strong model would be asked, and
says nothing about how well one would do.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from memonaut.agent.policies.endpoint import Endpoint
from memonaut.envs.actions import Action
from memonaut.envs.http_server import QuietHandler, serve_handler
from memonaut.envs.observation import Observation
from memonaut.envs.tasks import LivePage, Script, Task
from memonaut.memory.episodes import Episode

MODEL_NAME = "scripted-expert-stand-in"


class ResumingExpert:
    """The expert of `task`, which can take over the episode that `get_episode` returns at any step.

    It continues if the steps so far are its own, and answers if `page` is already in the goal state. Otherwise it
    returns to the start URL and begins again. It never undoes a change, so a wrong write fails the task.
    """

    def __init__(self, task: Task, page: LivePage, get_episode: Callable[[], Episode | None]) -> None:
        self._task = task
        self._page = page
        self._get_episode = get_episode
        self._observation = Observation("")
        self._script: Script | None = None
        self._actions: dict[int, Action] = {}  # by step index, since a step can send several requests

    def choose_action(self) -> Action:
        """Return the action for the episode's current step."""
        episode = self._get_episode()
        assert episode
        step_index = len(episode.steps)
        if step_index not in self._actions:
            self._script = self._script or self._resume_script(episode)
            self._observation = episode.final or self._observation
            self._actions[step_index] = _advance_script(self._script)
        return self._actions[step_index]

    def _resume_script(self, episode: Episode) -> Script:
        script = self._task.expert(lambda: self._observation)
        for step in episode.steps:
            self._observation = step.observation
            if step.error or _advance_script(script) != step.action:
                return self._restart_script()
        return script

    def _restart_script(self) -> Script:
        if self._task.is_goal_state(self._page):
            yield Action("answer", value="done")
        yield Action("goto", value=self._task.url)
        yield from self._task.expert(lambda: self._observation)


def _advance_script(script: Script) -> Action:
    try:
        return next(script, Action("give_up", value="The script has ended."))
    except LookupError as error:
        return Action("give_up", value=str(error))


class ExpertServer:
    """Answers each request with the next action of `expert`, in the generic dialect, and counts the requests."""

    def __init__(self) -> None:
        self.expert: ResumingExpert | None = None
        self.request_count = 0

    @contextmanager
    def open_endpoint(self) -> Iterator[Endpoint]:
        """Serve on a free loopback port, and yield its endpoint."""
        create_response = self._create_response

        class Handler(QuietHandler):
            def do_POST(self) -> None:
                self.rfile.read(int(self.headers["Content-Length"]))
                body = create_response()
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        with serve_handler(Handler) as origin:
            yield Endpoint(f"{origin}/v1", MODEL_NAME)

    def _create_response(self) -> bytes:
        assert self.expert
        self.request_count += 1
        action = self.expert.choose_action()
        fields = {"action": action.kind, "element": action.element, "value": action.value}
        content = json.dumps({name: value for name, value in fields.items() if value is not None})
        return json.dumps({"choices": [{"message": {"content": content}, "finish_reason": "stop"}]}).encode()
