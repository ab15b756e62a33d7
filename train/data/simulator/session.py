"""One visit to a simulated application: it applies actions, and gives observations as the browser would."""

from itertools import count
from urllib.parse import urlencode

from memonaut.agent.ranking.pruning import NO_BOX
from memonaut.envs.actions import Action
from memonaut.envs.observation import Element, Observation, Scroll, Segment
from memonaut.train.data.simulator.list_pages import BULK_COMMAND
from memonaut.train.data.simulator.model import KEYWORDS, READ_FORMS, ROW, SORT, Control, Form, Page, Route
from memonaut.train.data.simulator.record_pages import format_command, get_key, get_record
from memonaut.train.data.simulator.schema import CHECKED, Application, Entity
from memonaut.train.data.simulator.site_pages import HOME, LOGIN, LOGOUT, get_home_route, render_page

MIN_VIEWPORT_ITEMS = 25


def build_query_route(application: Application, route: Route, form: Form, values: dict[str, str]) -> Route:
    """Return the list that submitting `values` with `form`, one of READ_FORMS, leads to from `route`."""
    if form.name == "sort":
        return route._replace(sort=values[SORT], is_descending=False, page=0, menu="", record=None)
    unset = ("", application.format_label("any_option"))
    filters = sorted((key, value) for key, value in values.items() if key != KEYWORDS and value not in unset)
    return Route("list", form.entity, query=values.get(KEYWORDS, ""), filters=tuple(filters))


def _strip_menu(route: Route) -> Route:
    return route._replace(menu="", record=None if route.view == "list" else route.record)


class Session:
    """The state of the browser and of the application's data."""

    def __init__(self, application: Application, is_logged_in: bool) -> None:
        self.application = application
        self.is_logged_in = is_logged_in
        self.route = get_home_route(application) if is_logged_in else HOME
        self.page = self.render(self.route)
        self.previous_routes: list[Route] = []
        self.submissions: list[tuple[Form, dict[str, str]]] = []
        self.focused: Control | None = None  # the field that the last action typed into
        self._values: dict[int, str] = {}  # the edited fields of this page, by element id
        self._ids: dict[object, int] = {}
        self._next_ids = count(1)
        self._assign_ids()

    def render(self, route: Route, message: str = "") -> Page:
        """Return the page of `route`, without going there."""
        return render_page(self.application, route, self.is_logged_in, message)

    def _assign_ids(self) -> None:
        self.controls: dict[int, Control] = {}  # by element id, with the lines of text
        for control in self.page.controls:
            target = control.target and _strip_menu(control.target)
            identity = (control.role, control.name, control.form, control.key, target, 0)
            while self._ids.get(identity) in self.controls:
                identity = (*identity[:-1], identity[-1] + 1)
            if identity not in self._ids:
                self._ids[identity] = next(self._next_ids)
            self.controls[self._ids[identity]] = control

    def get_value(self, element_id: int) -> str:
        """Return the current value of the field `element_id`."""
        return self._values.get(element_id, self.controls[element_id].value)

    def _load(self, route: Route, message: str = "") -> None:
        if _strip_menu(route) != _strip_menu(self.route):
            self.previous_routes.append(_strip_menu(self.route))
        self._values = {}
        self._ids = {}
        self._show(route, message)

    def _show(self, route: Route, message: str = "") -> None:
        self.route = route
        self.page = self.render(route, message)
        self._assign_ids()

    def apply_action(self, action: Action) -> None:
        """Execute a click, `type`, `select`, `back` or a press of Enter."""
        focused = self.focused
        self.focused = None
        if action.kind == "back":
            route = self.previous_routes.pop()
            self._load(route)
            self.previous_routes.pop()
        elif action.element is None:
            if focused and focused.form:
                self._submit_form(focused.form)
        elif action.kind in ("type", "select"):
            self._values[action.element] = action.value or ""
            self.focused = self.controls[action.element] if action.kind == "type" else None
        else:
            self._click(action.element)

    def _click(self, element_id: int) -> None:
        control = self.controls[element_id]
        if control.target and _strip_menu(control.target) == _strip_menu(self.route):
            self._show(control.target)
        elif control.target:
            self._load(control.target)
        elif control.role == "checkbox":
            self._values[element_id] = "" if self.get_value(element_id) else CHECKED
        elif control.role == "radio":
            for other_id, other in self.controls.items():
                if (other.form, other.key) == (control.form, control.key):
                    self._values[other_id] = control.choice
        elif control.form and not control.key:
            self._submit_form(control.form)

    def _submit_form(self, form: Form) -> None:
        fields = {index: control for index, control in self.controls.items() if control.form == form and control.key}
        values = {control.key: self.get_value(element_id) for element_id, control in fields.items()}
        if form.name in READ_FORMS:
            self._load(build_query_route(self.application, self.route, form, values))
        elif form in (LOGIN, LOGOUT):
            self.submissions.append((form, values))
            self.is_logged_in = form == LOGIN
            self._load(get_home_route(self.application) if self.is_logged_in else HOME)
        elif form.entity is not None:
            self._write_record(self.application.entities[form.entity], form, values)

    def _write_record(self, entity: Entity, form: Form, values: dict[str, str]) -> None:
        if form.name == "bulk":
            labels = {format_command(self.application, entity, name): name for name in entity.commands}
            index = next(int(key.removeprefix(ROW)) for key, value in values.items() if value == CHECKED)
            form = Form(labels[values[BULK_COMMAND]], form.entity, index)
            values = {}
        self.submissions.append((form, values))
        index = len(entity.records) if form.record is None else form.record
        if form.name == "create":
            entity.records.append({entity.fields[0].label: self.route.query})
        get_record(entity, index).update(values)
        label = {"create": "created", "edit": "saved", "comment": "saved"}.get(form.name, "executed")
        arguments = {"key": get_key(entity, index), "verb": form.name, "participle": form.name}
        message = self.application.format_label(label, **arguments, **entity.names)
        view = "edit" if entity.is_singleton else "detail" if form.name == "comment" else entity.layout.redirect
        if form.name == "deleted":
            entity.records[index] = None
        if form.name == "deleted" or (view == "detail" and entity.layout.opener == "nothing"):
            view = "list"
        self._load(
            Route(view, form.entity, None if view == "list" else index), message if entity.layout.has_messages else ""
        )

    def _format_url(self) -> str:
        route = _strip_menu(self.route)
        entity = None if route.entity is None else self.application.entities[route.entity]
        view = "" if route.view in ("list", "detail", "home", "group", "view") else route.view
        parts = [
            entity.term.label if entity else "",
            "" if route.record is None else route.record + 101,
            view,
            route.name,
        ]
        parameters = {"q": route.query, **dict(route.filters), "sort": route.sort, "page": route.page}
        parameters["order"] = "desc" if route.is_descending else ""
        path = "/".join(str(part).lower().replace(" ", "-") for part in parts if part)
        query = urlencode({key.lower(): value for key, value in parameters.items() if value})
        if self.application.seed % 10 == 0:
            return f"http://site.test/index.php?id={sum(f'{path}{query}'.encode())}"
        return f"http://site.test/{path}?{query}".removesuffix("?")

    def _build_element(self, element_id: int, order: int) -> Element:
        control = self.controls[element_id]
        value = self.get_value(element_id)
        state = control.state
        if control.role in ("checkbox", "radio"):
            state = ("checked",) if value == (control.choice or CHECKED) else ()
            value = ""
        return Element(
            element_id, control.role, control.name, NO_BOX, order, value, state, control.options, control.context
        )

    def build_observation(self) -> Observation:
        """Return the current page. Items past the viewport's share are offscreen."""
        elements = []
        segments = []
        for order, (element_id, control) in enumerate(self.controls.items()):
            if control.role:
                elements.append(self._build_element(element_id, order))
            elif control.name:
                segments.append(Segment(control.name, NO_BOX, order, order))
        fold = MIN_VIEWPORT_ITEMS + self.application.seed % 70
        return Observation(
            self._format_url(),
            self.page.title,
            tuple(element for element in elements if element.order < fold),
            tuple(segment for segment in segments if segment.order < fold),
            Scroll(max_y=max(0, len(self.controls) - fold) * 20),
            offscreen_elements=tuple(element for element in elements if element.order >= fold),
            offscreen_segments=tuple(segment for segment in segments if segment.order >= fold),
        )
