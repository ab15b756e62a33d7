"""The simulator's pages: routes, controls and forms."""

from dataclasses import dataclass, field
from typing import NamedTuple

from memonaut.train.data.simulator.schema import Field

READ_FORMS = ("search", "list search", "filter", "sort")  # their submission only navigates
KEYWORDS = "keywords"  # the key of a search field
SORT = "sort"  # the key of a sort order's select
ROW = "row"  # the prefix of the key of a row's checkbox


class Route(NamedTuple):
    """Everything that determines a page, beside the records and the values that were typed."""

    view: str  # home, group, list, filter, detail, view, new, edit, comment, confirm, login or other
    entity: int | None = None
    record: int | None = None
    name: str = ""  # of the group, the record's view or the command
    query: str = ""
    filters: tuple[tuple[str, str], ...] = ()
    sort: str = ""
    is_descending: bool = False
    page: int = 0
    menu: str = ""  # the open menu. It is no part of the URL


class Form(NamedTuple):
    """What a submission applies to. `name` is one of READ_FORMS, a command's participle, or a kind of write."""

    name: str
    entity: int | None = None
    record: int | None = None


@dataclass(slots=True)
class Control:
    """An item of a page. It is text without a `role`, a link with a `target`, and a field with a `key`."""

    role: str
    name: str
    target: Route | None = None
    form: Form | None = None  # that it belongs to as a field, or else submits
    key: str = ""
    value: str = ""  # a field's initial value
    options: tuple[str, ...] = ()
    choice: str = ""  # the value that a radio button sets
    context: str = ""
    state: tuple[str, ...] = ()


@dataclass
class Page:
    """A rendered route. `facts` are the entity, record and field label of each value that it shows."""

    title: str
    controls: list[Control] = field(default_factory=list)
    facts: set[tuple[int, int, str]] = field(default_factory=set)
    is_exhaustive: bool = False  # it lists every record that matches its route

    def add_text(self, text: str) -> None:
        """Append a line of text."""
        self.controls.append(Control("", text))

    def add_link(self, name: str, target: Route, role: str = "link", context: str = "") -> None:
        """Append a control that navigates to `target`."""
        self.controls.append(Control(role, name, target, context=context))

    def add_button(self, name: str, form: Form, role: str = "button", context: str = "") -> None:
        """Append a control that submits `form`."""
        self.controls.append(Control(role, name, form=form, context=context))

    def add_field(self, definition: Field, form: Form, value: str, label: str) -> None:
        """Append the controls that edit `definition`, with the initial `value`."""
        key = definition.label
        if definition.is_radio:
            self.add_text(label)
            for option in definition.options:
                self.controls.append(Control("radio", option, form=form, key=key, value=value, choice=option))
            return
        role = "checkbox" if definition.is_checkbox else "combobox" if definition.options else "textbox"
        if definition.has_autocomplete and role == "textbox":
            role = "combobox"
        label = definition.decoration.format(label=label)
        state = ("password",) if definition.kind == "password" else ()
        self.controls.append(Control(role, label, None, form, key, value, definition.options, state=state))
