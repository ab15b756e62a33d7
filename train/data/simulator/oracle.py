"""The correct actions towards a goal in any state of a session, by shortest paths over the application's routes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from memonaut.envs.actions import Action
from memonaut.train.data.simulator.list_pages import BULK_COMMAND
from memonaut.train.data.simulator.model import KEYWORDS, READ_FORMS, ROW, SORT, Control, Form, Page, Route
from memonaut.train.data.simulator.record_pages import MORE_FIELDS, format_command, get_key, get_record
from memonaut.train.data.simulator.schema import CHECKED
from memonaut.train.data.simulator.session import Session, build_query_route

FORM_COST = 1.4  # in clicks
BACK_COST = 1.2
TOLERANCE = 0.65  # a path this much longer than the shortest is correct too


@dataclass(frozen=True)
class Goal:
    """One part of a task. Exactly one of `route`, `fact`, `form`, `group` and `is_absent` says when it is reached."""

    entity: int | None = None
    record: int | None = None
    query: str = ""  # what to search for
    route: Route | None = None  # to be shown
    fact: str = ""  # the label of the record's field that is to be read
    form: str = ""  # to be submitted
    values: dict[str, str] = field(default_factory=dict)  # for that form
    group: str = ""  # whose links are to be seen
    is_absent: bool = False  # no record has the name `query`, which is to be established


class Oracle:
    """Plans for `goal`. It caches pages, so a new one is needed after each write."""

    def __init__(self, session: Session, goal: Goal) -> None:
        self._session = session
        self._goal = self._account_for_creation(goal)
        self._edges: dict[Route, list[tuple[float, Route]]] = {}
        self._distances: dict[Route, float] = {}

    def _account_for_creation(self, goal: Goal) -> Goal:
        """Return the edit that completes a record which was created with wrong values, or else `goal`."""
        if goal.form != "create" or goal.entity is None:
            return goal
        entity = self._session.application.entities[goal.entity]
        last_index = len(entity.records) - 1
        if get_key(entity, last_index) != goal.query:
            return goal
        return Goal(goal.entity, last_index, goal.query, form="edit", values=goal.values)

    def is_reached(self) -> bool:
        """Return whether the session's state satisfies the goal."""
        goal = self._goal
        if goal.form == "edit" and goal.entity is not None:
            return (
                goal.values.items() <= get_record(self._session.application.entities[goal.entity], goal.record).items()
            )
        if goal.form:
            return any(form == Form(goal.form, goal.entity, goal.record) for form, _ in self._session.submissions)
        return self._is_final_page(self._session.route, self._session.page)

    def _is_final_page(self, route: Route, page: Page) -> bool:
        goal = self._goal
        if goal.form:
            return any(control.form and self._get_write_values(control.form) is not None for control in page.controls)
        if goal.fact:
            return (goal.entity, goal.record, goal.fact) in page.facts
        if goal.is_absent:
            is_unfiltered = not route.filters and route.query in ("", goal.query)
            return page.is_exhaustive and route.entity == goal.entity and is_unfiltered
        if goal.group:
            return goal.group in (route.menu, route.name)
        return route._replace(menu="") == goal.route

    def _get_write_values(self, form: Form) -> dict[str, str] | None:
        """Return the values with which submitting `form` reaches the goal, or None if it can't."""
        goal = self._goal
        if form == Form(goal.form, goal.entity, goal.record):
            return goal.values
        if goal.entity is None or form != Form("bulk", goal.entity):
            return None
        application = self._session.application
        entity = application.entities[goal.entity]
        if goal.form not in entity.commands:
            return None
        return {f"{ROW} {goal.record}": CHECKED, BULK_COMMAND: format_command(application, entity, goal.form)}

    def _get_read_values(self, form: Form, page: Page) -> dict[str, str]:
        """Return the values of all fields of `form`, one of READ_FORMS, that lead towards the goal."""
        route = self._goal.route or Route("list")
        expected = {KEYWORDS: self._goal.query, SORT: route.sort, **dict(route.filters)}
        fields = (control for control in page.controls if control.form == form and control.key)
        return {control.key: expected.get(control.key) or next(iter(control.options), "") for control in fields}

    def _is_relevant(self, route: Route) -> bool:
        goal = self._goal
        expected = goal.route or Route("list")
        return (
            route.view != "other"
            and (route.entity in (None, goal.entity) or route == Route("list", 0, menu=route.menu))
            and route.record in (None, goal.record)
            and route.query in ("", goal.query)
            and route.sort in ("", expected.sort)
            and set(route.filters) <= set(expected.filters)
            and (route.view not in ("view", "confirm") or route.name in (expected.name, goal.form))
        )

    def _list_moves(self, route: Route, page: Page) -> Iterator[tuple[float, Route, Control]]:
        """Yield the cost, the destination and a control of each link and each form that only navigates."""
        forms = {}
        for control in page.controls:
            if control.target and control.target != route:
                yield 1.0, control.target, control
            elif control.form and control.form.name in READ_FORMS:
                forms[control.form] = control
        for form, control in forms.items():
            values = self._get_read_values(form, page)
            yield FORM_COST, build_query_route(self._session.application, route, form, values), control

    def _explore(self, start: Route) -> None:
        pending = [start]
        while pending:
            route = pending.pop()
            if route in self._edges:
                continue
            page = self._session.render(route)
            is_final = self._is_final_page(route, page) and self._has_all_fields(page)
            self._distances[route] = 0 if is_final else math.inf
            moves = () if is_final else self._list_moves(route, page)
            self._edges[route] = [(cost, target) for cost, target, _ in moves if self._is_useful(route, target)]
            pending += [target for _, target in self._edges[route]]
        has_changed = True
        while has_changed:
            has_changed = False
            for route, edges in self._edges.items():
                distance = min((cost + self._distances[target] for cost, target in edges), default=math.inf)
                if distance < self._distances[route]:
                    self._distances[route] = distance
                    has_changed = True

    def _is_useful(self, route: Route, target: Route) -> bool:
        """Return whether to plan with a move. Opening a menu is useful on any page, but only the goal's own menu."""
        application = self._session.application
        if target.menu in application.dropdown_groups and target.menu != route.menu:
            entity = self._goal.entity
            return target.menu == (self._goal.group if entity is None else application.entities[entity].group)
        return self._is_relevant(target)

    def _has_all_fields(self, page: Page) -> bool:
        """Return False for a list whose bulk form lacks the goal's row."""
        keys = {control.key for control in page.controls if control.form == Form("bulk", self._goal.entity)}
        is_bulk = bool(keys) and self._get_write_values(Form("bulk", self._goal.entity)) is not None
        return not is_bulk or f"{ROW} {self._goal.record}" in keys

    def list_field_actions(self, form: Form, values: dict[str, str]) -> list[Action]:
        """Return an action for each field of `form` on the current page that doesn't have its value in `values`."""
        actions = []
        for element_id, control in self._session.controls.items():
            expected = values.get(control.key, control.value)
            if control.form != form or not control.key or self._session.get_value(element_id) == expected:
                continue
            if control.role == "checkbox" or (control.role == "radio" and control.choice == expected):
                actions.append(Action("click", element_id))
            elif control.role != "radio":
                actions.append(Action("select" if control.options else "type", element_id, expected))
        return actions

    def list_submit_actions(self, form: Form) -> list[Action]:
        """Return the actions that submit `form` on the current page."""
        controls = self._session.controls.items()
        actions = [Action("click", index) for index, control in controls if control.form == form and not control.key]
        focused = self._session.focused
        if focused and focused.form == form and form.name in (*READ_FORMS, "login"):
            actions.append(Action("press", value="Enter"))
        return actions

    def _list_form_actions(self, form: Form, values: dict[str, str]) -> list[Action]:
        if actions := self.list_field_actions(form, values):
            return actions
        controls = self._session.controls
        missing_keys = values.keys() - {control.key for control in controls.values() if control.form == form}
        for element_id, control in controls.items() if missing_keys else ():
            if control.target and control.target.menu == MORE_FIELDS:
                return [Action("click", element_id)]
        return self.list_submit_actions(form)

    def find_write_form(self) -> Form | None:
        """Return the form on the current page whose submission reaches the goal, if there is one."""
        page = self._session.page
        forms = (control.form for control in page.controls if control.form) if self._has_all_fields(page) else ()
        return next((form for form in forms if self._get_write_values(form) is not None), None)

    def _list_options(self) -> Iterator[tuple[float, list[Action]]]:
        """Yield the length of each path from the current page, with the actions that start it."""
        session = self._session
        element_ids = {id(control): element_id for element_id, control in session.controls.items()}
        for cost, target, control in self._list_moves(session.route, session.page):
            if target == session.route or not self._is_useful(session.route, target):
                continue
            self._explore(target)
            actions = [Action("click", element_ids[id(control)])]
            if control.form:
                actions = self._list_form_actions(control.form, self._get_read_values(control.form, session.page))
            is_started = (
                control.form is not None and session.focused is not None and session.focused.form == control.form
            )
            yield self._distances[target] + (0 if is_started else cost), actions
        for route in session.previous_routes[-1:] if not self._is_relevant(session.route) else ():
            self._explore(route)
            yield BACK_COST + self._distances[route], [Action("back")]

    def list_actions(self) -> list[Action]:
        """Return the correct next actions, best first. It is empty if the goal can't be reached."""
        if form := self.find_write_form():
            return self._list_form_actions(form, self._get_write_values(form) or {})
        options = sorted((option for option in self._list_options() if option[1]), key=lambda option: option[0])
        if not options or math.isinf(options[0][0]):
            return []
        return [action for length, actions in options if length <= options[0][0] + TOLERANCE for action in actions]
