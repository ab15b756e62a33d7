"""The content of the pages of one record: its details, its forms and the confirmation of a command."""

from memonaut.train.data.simulator.model import Control, Form, Page, Route
from memonaut.train.data.simulator.schema import Application, Entity, Field, Record
from memonaut.train.data.simulator.vocabulary import capitalize_first

COMMENT = "comment"  # the key of a comment's field, and of a record's last comment
BODY = "body"  # the key of a document's text
SUMMARY = "summary"  # the key of the note on a document's edit
COMMAND_MENU = "commands"
MORE_FIELDS = "more fields"


def format_value(field: Field, record: Record) -> str:
    """Return the value of `field` as a read-only page shows it."""
    value = record.get(field.label, "")
    if field.is_checkbox:
        return "Yes" if value else "No"
    return "********" if field.kind == "password" else value


def get_record(entity: Entity, index: int | None) -> Record:
    """Return the record at `index`, or an empty one if there is none."""
    return {} if index is None else entity.records[index] or {}


def get_key(entity: Entity, index: int | None) -> str:
    """Return the text that identifies the record at `index`."""
    return get_record(entity, index).get(entity.fields[0].label, "")


def format_command(application: Application, entity: Entity, participle: str) -> str:
    """Return the label of the command `participle`."""
    return entity.commands[participle].label or application.format_label("delete", **entity.names)


def add_commands(page: Page, application: Application, entity: Entity, route: Route, context: str = "") -> None:
    """Append the commands on the record of `route`. Each either executes or leads to its confirmation."""
    role = "button" if application.seed % 2 else "link"
    for participle in entity.commands:
        label = format_command(application, entity, participle)
        if entity.layout.confirmation == "nothing" or participle not in ("deleted", "cancelled", "locked"):
            page.add_button(label, Form(participle, route.entity, route.record), role, context)
        else:
            page.add_link(label, Route("confirm", route.entity, route.record, participle), role, context)


def _add_record_fields(page: Page, application: Application, entity: Entity, route: Route, form: Form) -> None:
    record = get_record(entity, form.record)
    for field in entity.fields:
        if field.is_collapsed and route.menu != MORE_FIELDS:
            continue
        default = field.options[0] if field.options and application.seed % 3 else ""
        is_optional = form.name == "create" and field is not entity.fields[0] and application.seed % 11 == 0
        label = f"{field.label} (optional)" if is_optional else field.label + application.label_suffix
        page.add_field(field, form, record.get(field.label, default), label)
        if field.kind == "password" and application.seed % 2:
            page.add_field(field, form, record.get(field.label, ""), "Confirm password")
        if form.record is not None and route.entity is not None:
            page.facts.add((route.entity, form.record, field.label))
    if any(field.is_collapsed for field in entity.fields) and route.menu != MORE_FIELDS:
        page.add_link(application.format_label("more_fields"), route._replace(menu=MORE_FIELDS), "button")


def _add_document_fields(page: Page, application: Application, entity: Entity, route: Route, form: Form) -> None:
    if form.name == "create" and not route.query:
        page.add_field(entity.fields[0], form, "", entity.fields[0].label)
    for name in ("Bold", "Italic", "Heading", "Insert link", "List")[: application.seed % 6]:
        page.add_link(name, route, "button")
    record = get_record(entity, form.record)
    prose = " ".join(f"{field.label}: {format_value(field, record)}" for field in entity.fields[1:] if record)
    page.controls.append(
        Control("textbox", application.format_label("body"), None, form, BODY, record.get(BODY, prose))
    )
    page.controls.append(Control("textbox", application.format_label("edit_summary"), None, form, SUMMARY))


def add_form(page: Page, application: Application, entity: Entity, route: Route, name: str) -> None:
    """Append the form that creates a record, or that edits the one of `route`. `name` is "create" or "edit"."""
    form = Form(name, route.entity, route.record if name == "edit" else None)
    add_fields = _add_document_fields if entity.kind == "document" else _add_record_fields
    add_fields(page, application, entity, route, form)
    has_other_button = application.seed % 5 < 2
    if has_other_button and application.seed % 2:
        page.add_link(application.format_label("other_button"), route, "button")
    page.add_button(application.format_label("save" if name == "edit" else "create", **entity.names), form)
    if has_other_button and not application.seed % 2:
        page.add_link(application.format_label("other_button"), route, "button")
    if application.seed % 7 < 4 and not entity.is_singleton:
        page.add_link(application.format_label("cancel"), Route("list", route.entity), "button")
    if name == "edit" and "form" in entity.layout.command_locations:
        add_commands(page, application, entity, route)


def render_form(application: Application, entity: Entity, route: Route) -> Page:
    """Return the page for the views `new` and `edit`."""
    if entity.is_singleton:
        title = entity.term.label
    elif route.view == "new":
        title = capitalize_first(f"new {entity.term.label} {route.query}".strip())
    else:
        key = get_key(entity, route.record)
        title = [f"Edit {entity.term.label}", f"Editing {key}", key][application.seed % 3]
    page = Page(title)
    page.add_text(title)
    add_form(page, application, entity, route, "create" if route.view == "new" else "edit")
    return page


def _add_values(page: Page, application: Application, entity: Entity, route: Route) -> None:
    record = get_record(entity, route.record)
    patterns = ["{label}: {value}", "{label} {value}", "{label}: {value}", "{label}\n{value}"]
    if entity.kind == "document":
        patterns += ["The {lower} is {value}.", "Its {lower} has been {value} for some time."]
    pattern = patterns[application.seed % len(patterns)]
    for field in entity.fields[0 if entity.is_singleton else 1 :]:
        text = pattern.format(label=field.label, lower=field.label.lower(), value=format_value(field, record))
        for line in [] if BODY in record else text.splitlines():
            page.add_text(line)
        if route.entity is not None and route.record is not None:
            page.facts.add((route.entity, route.record, field.label))
    if BODY in record:
        page.add_text(record[BODY])


def _add_record_links(page: Page, application: Application, entity: Entity, route: Route) -> None:
    layout = entity.layout
    for view in entity.views:
        page.add_link(view.label, Route("view", route.entity, route.record, view.label))
    if "detail" in layout.edit_locations:
        page.add_link(application.format_label("edit", **entity.names), Route("edit", route.entity, route.record))
    if layout.comment_style == "link":
        page.add_link(application.format_label("comment_link"), Route("comment", route.entity, route.record))
    if "detail" not in layout.command_locations:
        return
    if layout.has_detail_menu:
        page.add_link(application.format_label("row_menu"), route._replace(menu=COMMAND_MENU), "button")
    if not layout.has_detail_menu or route.menu == COMMAND_MENU:
        add_commands(page, application, entity, route)


def _add_comment_form(page: Page, application: Application, route: Route) -> None:
    form = Form("comment", route.entity, route.record)
    page.controls.append(Control("textbox", application.format_label("comment_field"), None, form, COMMENT))
    page.add_button(application.format_label("comment_button"), form)


def render_detail(application: Application, entity: Entity, route: Route) -> Page:
    """Return the page for the views `detail`, `view` and `comment`."""
    key = entity.term.label if entity.is_singleton else get_key(entity, route.record)
    page = Page(f"{route.name}: {key}" if route.view == "view" else key)
    page.add_text(page.title)
    if entity.is_singleton:
        _add_values(page, application, entity, route)
        return page
    if route.view == "comment":
        _add_comment_form(page, application, route)
        return page
    are_links_first = application.seed % 4 < 2
    if are_links_first:
        _add_record_links(page, application, entity, route)
    if route.view == "view":
        page.add_link(key, Route("detail", route.entity, route.record))
        page.add_text(f"{route.name} ({application.seed % 4})")
    elif "inline" in entity.layout.edit_locations:
        add_form(page, application, entity, route, "edit")
    else:
        _add_values(page, application, entity, route)
    if comment := get_record(entity, route.record).get(COMMENT):
        page.add_text(f"{application.user}, just now")
        page.add_text(comment)
    if not are_links_first:
        _add_record_links(page, application, entity, route)
    if route.view == "detail" and entity.layout.comment_style == "form":
        _add_comment_form(page, application, route)
    return page


def render_confirmation(application: Application, entity: Entity, route: Route) -> Page:
    """Return the page or dialog that asks whether to execute the command `route.name`."""
    verb = format_command(application, entity, route.name).split()[0].lower()
    is_dialog = entity.layout.confirmation == "dialog"
    page = Page(capitalize_first(entity.names["plural"] if is_dialog else f"{verb} {entity.term.label}"))
    key = get_key(entity, route.record)
    page.add_text(application.format_label("confirm_question", verb=verb, key=key, **entity.names))
    form = Form(route.name, route.entity, route.record)
    page.add_button("OK" if is_dialog else application.format_label("confirm", verb=verb), form)
    page.add_link("Cancel" if is_dialog else application.format_label("cancel"), Route("list", route.entity), "button")
    return page
