"""The content of a list of records, with its search, filters, sort order and pagination."""

from memonaut.train.data.simulator.model import KEYWORDS, ROW, SORT, Control, Form, Page, Route
from memonaut.train.data.simulator.record_pages import (
    add_commands,
    add_form,
    format_command,
    format_value,
    get_key,
    get_record,
)
from memonaut.train.data.simulator.schema import Application, Entity
from memonaut.train.data.simulator.vocabulary import capitalize_first

BULK_COMMAND = "command"  # the key of the select that names a bulk command


def list_matches(entity: Entity, route: Route) -> list[int]:
    """Return the indices of the records that match the query and filters of `route`, in its sort order."""
    indices = []
    for index, record in enumerate(entity.records):
        if record is None or route.query.lower() not in get_key(entity, index).lower():
            continue
        if all(record.get(label) == value for label, value in route.filters):
            indices.append(index)
    if route.sort:
        indices.sort(key=lambda index: get_record(entity, index).get(route.sort, ""), reverse=route.is_descending)
    return indices


def _add_filter_form(page: Page, application: Application, entity: Entity, route: Route) -> None:
    form = Form("filter", route.entity)
    if entity.layout.has_search or route.view == "filter":
        label = application.format_label("list_search_field", **entity.names)
        page.controls.append(Control("textbox", label, None, form, KEYWORDS, route.query))
    any_option = application.format_label("any_option")
    for field in entity.filter_fields:
        label = application.format_label("filter_label", label=field.label)
        value = dict(route.filters).get(field.label, any_option if field.options else "")
        options = (any_option, *field.options) if field.options else ()
        page.controls.append(
            Control(
                "combobox" if options or field.has_autocomplete else "textbox",
                label,
                None,
                form,
                field.label,
                value,
                options,
            )
        )
    page.add_button(application.format_label("filter_button"), form)


def _add_filters(page: Page, application: Application, entity: Entity, route: Route) -> None:
    style = entity.layout.filter_style
    if style == "form":
        _add_filter_form(page, application, entity, route)
        return
    if entity.layout.has_search:
        form = Form("list search", route.entity)
        label = application.format_label("list_search_field", **entity.names)
        page.controls.append(Control("searchbox", label, None, form, KEYWORDS, route.query))
        if application.has_search_button:
            page.add_button(application.format_label("search_button"), form)
    if style == "page":
        page.add_link(application.format_label("search_page", **entity.names), Route("filter", route.entity))
    for field in entity.filter_fields if style == "links" else ():
        if field.options:
            page.add_text(field.label)
        for option in field.options:
            filters = tuple(sorted((dict(route.filters) | {field.label: option}).items()))
            state = ("selected",) if filters == route.filters else ()
            page.controls.append(Control("link", option, route._replace(filters=filters, page=0), state=state))


def _add_sort_controls(page: Page, application: Application, entity: Entity, route: Route) -> None:
    style = entity.layout.sort_style
    labels = [field.label for field in entity.columns]
    if style == "select":
        form = Form("sort", route.entity)
        options = ("Default", *labels)
        label = application.format_label("sort_field")
        page.controls.append(Control("combobox", label, None, form, SORT, route.sort or options[0], options))
        page.add_button(application.format_label("filter_button"), form)
    elif style != "nothing":
        for label in labels:
            target = route._replace(sort=label, is_descending=route.sort == label and not route.is_descending, menu="")
            name = label if style == "headers" else application.format_label("sort_link", label=label)
            if route.sort == label and application.seed % 2:
                name += " ▼" if route.is_descending else " ▲"
            page.add_link(name, target._replace(page=0))
    elif entity.layout.list_style == "table":
        page.add_text(" ".join(labels))


def _add_row_commands(page: Page, application: Application, entity: Entity, route: Route, index: int) -> None:
    layout = entity.layout
    context = {"key": get_key(entity, index), "id": str(101 + index), "nothing": ""}[layout.row_context]
    for name in layout.row_links:
        page.add_link(capitalize_first(name), Route("other"), context=context)
    if layout.opener == "link":
        page.add_link(application.format_label("open"), Route("detail", route.entity, index), context=context)
    if layout.has_row_menu and "row" in (*layout.edit_locations, *layout.command_locations):
        menu = f"{ROW} {index}"
        page.add_link(application.format_label("row_menu"), route._replace(menu=menu, record=index), "button", context)
        if route.menu != menu:
            return
        context = ""
    if "row" in layout.edit_locations:
        label = application.format_label("edit", **entity.names)
        page.add_link(label, Route("edit", route.entity, index), context=context)
    if "row" in layout.command_locations:
        add_commands(page, application, entity, Route("list", route.entity, index), context)


def _add_cells(page: Page, entity: Entity, route: Route, index: int) -> None:
    layout = entity.layout
    record = get_record(entity, index)
    key = get_key(entity, index)
    cells = [f"{field.label}: {format_value(field, record)}" for field in entity.columns]
    if layout.list_style == "table":
        page.add_text(" | ".join(cells))
    else:
        for line in [key] if layout.opener != "key" else []:
            page.add_text(line)
        for start in range(1, len(cells), 3):
            page.add_text(" · ".join(cells[start : start + 3]))
    for field in entity.filter_fields if layout.has_cell_links else ():
        if field in entity.columns and record.get(field.label):
            filters = tuple(sorted((dict(route.filters) | {field.label: record[field.label]}).items()))
            page.add_link(record[field.label], Route("list", route.entity, query=route.query, filters=filters))
    if route.entity is not None:
        page.facts |= {(route.entity, index, field.label) for field in entity.columns}


def _add_row(page: Page, application: Application, entity: Entity, route: Route, index: int) -> None:
    layout = entity.layout
    key = get_key(entity, index)
    if "bulk" in layout.command_locations:
        label = application.format_label("row_checkbox")
        page.controls.append(
            Control("checkbox", label, None, Form("bulk", route.entity), f"{ROW} {index}", context=key)
        )
    are_commands_first = application.seed % 9 == 0
    if are_commands_first:
        _add_row_commands(page, application, entity, route, index)
    if layout.opener in ("key", "id"):
        page.add_link(key if layout.opener == "key" else str(101 + index), Route("detail", route.entity, index))
    _add_cells(page, entity, route, index)
    if not are_commands_first:
        _add_row_commands(page, application, entity, route, index)


def _add_bulk_commands(page: Page, application: Application, entity: Entity, route: Route) -> None:
    form = Form("bulk", route.entity)
    options = ("---", *(format_command(application, entity, participle) for participle in entity.commands))
    label = application.format_label("bulk_field")
    page.controls.append(Control("combobox", label, None, form, BULK_COMMAND, options[0], options))
    page.add_button(application.format_label("bulk_button"), form)


def _add_matches(page: Page, application: Application, entity: Entity, route: Route) -> None:
    layout = entity.layout
    matches = list_matches(entity, route)
    if not matches:
        page.add_text(application.format_label("empty", **entity.names))
    elif layout.has_count:
        page.add_text(application.format_label("count", count=len(matches), **entity.names))
    if entity.kind == "document" and route.query and not matches:
        label = application.format_label("create_missing", key=route.query, **entity.names)
        page.add_link(label, Route("new", route.entity, query=route.query))
    for index in matches[route.page * layout.page_size :][: layout.page_size]:
        _add_row(page, application, entity, route, index)
    page.is_exhaustive = len(matches) <= (route.page + 1) * layout.page_size
    if not page.is_exhaustive:
        page.add_link(application.format_label("next"), route._replace(page=route.page + 1, menu="", record=None))
    if matches and "bulk" in layout.command_locations:
        _add_bulk_commands(page, application, entity, route)


def render_list(application: Application, entity: Entity, route: Route) -> Page:
    """Return the page for the views `list` and `filter`."""
    layout = entity.layout
    page = Page(capitalize_first(entity.names["plural"]))
    if route.view == "filter":
        page.title = application.format_label("search_page", **entity.names)
        _add_filter_form(page, application, entity, route)
        return page
    if route.query:
        page.title = application.format_label("results_title", query=route.query, **entity.names)
    page.add_text(page.title)
    if "list" in layout.create_locations and entity.kind != "document":
        role = "link" if application.seed % 3 else "button"
        page.add_link(application.format_label("new", **entity.names), Route("new", route.entity), role)
    if entity.kind != "document":
        _add_filters(page, application, entity, route)
        _add_sort_controls(page, application, entity, route)
    _add_matches(page, application, entity, route)
    if "inline" in layout.create_locations and entity.kind != "document":
        page.add_text(capitalize_first(f"add {entity.term.label}"))
        add_form(page, application, entity, route, "create")
    return page
