"""What a demonstration's pages and actions say about the words that a task for it may have."""

from dataclasses import dataclass, field
from typing import Self

from memonaut.agent.workflows.element_matching import list_duplicates, list_row_texts
from memonaut.agent.workflows.layout import TOGGLE_ROLES, VALUE_ROLES
from memonaut.agent.workflows.lexicon import list_concepts, list_stems
from memonaut.agent.workflows.substitution import Substitution, contains_value, normalize_text
from memonaut.agent.workflows.workflow import Workflow, WorkflowStep

MAX_LABEL_STEMS = 4
MAX_LABEL_CHARACTERS = 30


@dataclass
class Vocabulary:
    """Sets of concepts are as `list_concepts` gives them. Texts are normalized.

    Attributes:
        route: The concepts in the labels of the elements that the demonstration operated, and in its constants.
        commands: The concepts in the labels of the buttons that it pressed.
        titles: The concepts in its pages' titles.
        fields: The concepts in the names of the fields that it changed and of the values that it read.
        other_fields: The stems in the names of the fields and values beside those.
        other_controls: The stems in the short labels of all controls on its pages.
        toggles: The stems in the labels of the checkboxes and radio buttons beside the fields that it changed.
        other_options: The options of the selects and radio buttons on the pages where it changed a field.
        route_texts: The labels of the elements that it operated, and its constants.
        page_texts: Every text, label and option on its pages.
        record_values: The old values that name something that existed before the demonstration.
    """

    route: set[str] = field(default_factory=set)
    commands: set[str] = field(default_factory=set)
    titles: set[str] = field(default_factory=set)
    fields: set[str] = field(default_factory=set)
    other_fields: set[str] = field(default_factory=set)
    other_controls: set[str] = field(default_factory=set)
    toggles: set[str] = field(default_factory=set)
    other_options: set[str] = field(default_factory=set)
    route_texts: set[str] = field(default_factory=set)
    page_texts: set[str] = field(default_factory=set)
    record_values: set[str] = field(default_factory=set)

    @classmethod
    def collect(cls, workflow: Workflow) -> Self:
        """Return the vocabulary of `workflow`."""
        vocabulary = cls()
        values = [p.value for p in workflow.parameters if not p.is_plain and p.use not in ("shown", "absent")]
        mask = Substitution(dict.fromkeys(values, " "))
        for step in workflow.steps:
            page = step.recorded.page
            vocabulary.titles |= list_concepts(mask.apply(page.observation.title))
            vocabulary.page_texts.update(page.text_counts)
            vocabulary.page_texts.update(normalize_text(e.name) for e in page.elements)
            vocabulary.page_texts.update(normalize_text(option) for e in page.elements for option in e.options)
            labels = [list_stems(element.name) for element in page.elements if len(element.name) < MAX_LABEL_CHARACTERS]
            vocabulary.other_controls.update(stem for stems in labels if len(stems) <= 2 for stem in stems)
            vocabulary._add_action(step, workflow, mask)
            vocabulary._add_readings(step, mask)
        vocabulary.record_values.update(p.value for p in workflow.parameters if p.use not in ("typed", "absent"))
        return vocabulary

    def _add_action(self, step: WorkflowStep, workflow: Workflow, mask: Substitution) -> None:
        element = step.recorded.element
        if element is None:
            return
        self.record_values.update(value for value in step.identifiers if contains_value(element.name, value))
        constants = step.text.list_constants(workflow.values) if step.text else []
        for text in (element.name, *constants):
            self.route |= list_concepts(mask.apply(text))
            self.route_texts.add(normalize_text(text))
        if element.role == "button":
            self.commands |= list_concepts(mask.apply(element.name))
        if element.role not in VALUE_ROLES | TOGGLE_ROLES:
            return
        if "search" not in list_stems(element.name) and element.role != "searchbox":
            self.fields |= list_concepts(mask.apply(element.name))
        row = list_row_texts(element, step.recorded.page)
        if len(list_duplicates(element.name, element.role, step.recorded.page)) > 1 and row:
            self.fields |= list_concepts(mask.apply(row[0]))
        for other in step.recorded.page.elements:
            if other.role in VALUE_ROLES | TOGGLE_ROLES and len(list_stems(other.name)) <= MAX_LABEL_STEMS:
                self.other_fields.update(list_stems(other.name))
            if other.role in TOGGLE_ROLES:
                self.toggles.update(list_stems(other.name))
            self.other_options.update(map(normalize_text, [other.name] if other.role == "radio" else other.options))

    def _add_readings(self, step: WorkflowStep, mask: Substitution) -> None:
        readings = [*(step.text.readings if step.text else ()), *filter(None, [step.label])]
        for location in (reading.locations[0] for reading in readings):
            self.fields |= list_concepts(mask.apply(location.label))
            for segment in location.page.segments:
                label = segment.text if segment.text.endswith(":") else segment.column
                if len(list_stems(label)) <= MAX_LABEL_STEMS:
                    self.other_fields.update(list_stems(label))
