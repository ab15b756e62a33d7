"""Whole pages: the navigation and the other frame of a site, around the content of a route."""

import random
from collections import Counter

from memonaut.train.data.simulator.list_pages import list_matches, render_list
from memonaut.train.data.simulator.model import KEYWORDS, Control, Form, Page, Route
from memonaut.train.data.simulator.record_pages import get_key, render_confirmation, render_detail, render_form
from memonaut.train.data.simulator.schema import Application

HOME = Route("home")
OTHER = Route("other")  # a page that no task needs
LOGIN = Form("login")
LOGOUT = Form("logout")
USERNAME = "username"
PASSWORD = "password"


def get_entry_route(application: Application, index: int) -> Route:
    """Return the route that the navigation links to for the entity at `index`."""
    kind = application.entities[index].kind
    if kind == "settings":
        return Route("edit", index, 0)
    return Route("detail", index, 0) if kind == "information" else Route("list", index)


def get_home_route(application: Application) -> Route:
    """Return the route of the first page after logging in."""
    return Route("list", 0) if application.starts_with_list else HOME


def get_group_route(application: Application, group: str, route: Route) -> Route:
    """Return the route that shows the links of `group`, coming from `route`."""
    return route._replace(menu=group) if group in application.dropdown_groups else Route("group", name=group)


def _add_group_links(page: Page, application: Application, group: str) -> None:
    for index, entity in enumerate(application.entities):
        if entity.group != group:
            continue
        label = application.format_label("index" if entity.kind == "document" else "list", **entity.names)
        has_noun = entity.term.label in label.lower() or entity.names["plural"] in label.lower()
        if entity.is_singleton:
            label = entity.term.label
        elif not has_noun and index:
            label = entity.names["plural"].capitalize()
        page.add_link(label, get_entry_route(application, index))
        if "navigation" in entity.layout.create_locations and not entity.is_singleton:
            label = application.format_label("new", **entity.names)
            has_noun = entity.term.label in label.lower()
            page.add_link(label if has_noun or not index else f"{label} {entity.term.label}", Route("new", index))


def _add_login_form(page: Page, application: Application) -> None:
    page.controls.append(Control("textbox", application.format_label("username"), None, LOGIN, USERNAME))
    label = application.format_label("password")
    page.controls.append(Control("textbox", label, None, LOGIN, PASSWORD, state=("password",)))
    if application.seed % 2:
        page.controls.append(Control("checkbox", "Remember me", None, LOGIN, "remember"))
    page.add_button(application.format_label("login_button"), LOGIN)
    page.add_link(application.format_label("login_extra"), OTHER)


def _build_navigation(application: Application, route: Route, is_logged_in: bool) -> list[Control]:
    main, search, account, filler = (Page("") for _ in range(4))
    main.add_link(application.format_label("home"), get_home_route(application))
    if application.has_search:
        form = Form("search", 0)
        value = route.query if route.view == "list" and application.seed % 2 else ""
        role = "searchbox" if application.seed % 3 else "textbox"
        search.controls.append(Control(role, application.format_label("search_field"), None, form, KEYWORDS, value))
        if application.has_search_button:
            search.add_button(application.format_label("search_button"), form)
    if is_logged_in:
        _add_group_links(main, application, "")
        for group in dict.fromkeys(entity.group for entity in application.entities if entity.group):
            is_dropdown = group in application.dropdown_groups
            main.add_link(group, get_group_route(application, group, route), "button" if is_dropdown else "link")
            if route.menu == group:
                main.controls[-1].state = ("expanded",)
                _add_group_links(main, application, group)
        account.add_text(application.format_label("logged_in"))
        account.add_button(application.format_label("logout"), LOGOUT, "link")
    elif application.has_login_link:
        account.add_link(application.format_label("login"), Route("login"))
    elif route.view != "login":
        _add_login_form(account, application)
    filler.controls = [Control(role, name, OTHER if role else None) for role, name in application.filler[::2]]
    blocks = [main, search, account, filler]
    random.Random(application.seed).shuffle(blocks)
    return [control for block in blocks for control in block.controls]


def _render_site_page(application: Application, route: Route) -> Page:
    page = Page(route.name or {"home": application.name, "login": application.labels["login"]}.get(route.view, "Page"))
    page.add_text(page.title)
    if route.view == "group":
        _add_group_links(page, application, route.name)
    elif route.view == "login":
        _add_login_form(page, application)
    elif route.view == "home":
        entity = application.entities[0]
        for index in list_matches(entity, route)[: application.seed % 6] if entity.layout.opener != "nothing" else ():
            page.add_link(get_key(entity, index), Route("detail", 0, index))
    return page


def render_page(application: Application, route: Route, is_logged_in: bool, message: str = "") -> Page:
    """Return the whole page of `route`. `message` is the result of the last submission."""
    if route.entity is None:
        page = _render_site_page(application, route)
    else:
        entity = application.entities[route.entity]
        renderers = {"list": render_list, "filter": render_list, "new": render_form, "edit": render_form}
        renderers["confirm"] = render_confirmation
        page = renderers.get(route.view, render_detail)(application, entity, route)
        if route.view == "confirm" and entity.layout.confirmation == "dialog":
            return page
    if message:
        page.controls.insert(0, Control("", message))
    navigation = _build_navigation(application, route, is_logged_in)
    footer = [Control(role, name, OTHER if role else None) for role, name in application.filler[1::2]]
    before, after = (page.controls, navigation) if application.is_navigation_last else (navigation, page.controls)
    page.controls = [*before, *after, *footer]
    name_counts = Counter(control.name for control in page.controls if control.role)
    for control in page.controls:
        if name_counts[control.name] < 2:
            control.context = ""  # a browser gives a context only to controls with equal names
    page.title = [page.title, f"{page.title} - {application.name}", application.name][application.seed % 5 % 3]
    return page
