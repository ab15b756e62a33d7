// What an action is about to operate: its control, its form's values and its record. See `ActionContext` in Python.

const FORM_FIELD_SELECTOR = 'input,select,textarea,[contenteditable]:not([contenteditable="false"])';
const FORM_BUTTON_TYPES = new Set(["submit", "button", "reset", "image"]);
const SEARCH_FIELD_SELECTOR = '[type="search"],[role="searchbox"],[role="search"] *,search *,input[role="combobox"]';
const NAVIGATION_CONTROL_SELECTOR = 'a[href]:not([href="#"],[href^="javascript:"]),[role="link"],[role="tab"],[aria-expanded],summary,tr';
const MAIN_HEADING_SELECTOR = 'h1,h2,[aria-level="1"],[class*="breadcrumb" i],[aria-label*="breadcrumb" i]';
const MAX_FORM_FIELD_COUNT = 2000;
const MAX_FORM_VALUE_LENGTH = 200_000;
const MAX_FORM_OPTION_COUNT = 300;
const MAX_ROW_COUNT = 300;
const MAX_ROW_DEPTH = 10;
const MAX_ROW_TEXT_LENGTH = 600;
const MAX_SECTION_TEXT_LENGTH = 2000;
const MAX_HEADING_COUNT = 8;

const fieldHistories = new WeakMap(); // by field: { initial, previous, enteredText }
const editedFields = new Set();
const inputTargets = new Set(); // the fields that received a real input event since the last action began
let previousAction = { field: null, text: "" };
let enabledControls = [];

addWindowListener("input", (event) => event.isTrusted && inputTargets.add(event.composedPath()[0]), true);

function isFormField(element) {
  return element.matches(FORM_FIELD_SELECTOR) && !(element.localName === "input" && FORM_BUTTON_TYPES.has(element.type));
}

function getFormFieldKind(field) {
  if (field.localName === "select" || field.type === "radio") return "choice";
  if (field.localName !== "input") return "multiline";
  if (["checkbox", "file", "hidden"].includes(field.type)) return field.type;
  return isPassword(field) ? "password" : "text";
}

function listRadioGroup(radio) {
  if (!radio.name) return [radio];
  const radios = getRoot(radio).querySelectorAll(`input[type="radio"][name="${CSS.escape(radio.name)}"]`);
  return [...radios].filter((other) => other.form === radio.form);
}

// A group of radio buttons is represented by its first one.
const getGroupLeader = (field) => (field.type === "radio" ? listRadioGroup(field)[0] : field);

function getFormFieldLabel(field) {
  const isToggle = field.type === "checkbox" || field.type === "radio";
  const getRowHeader = () => field.closest("tr")?.cells[0].innerText.slice(0, MAX_ROW_TEXT_LENGTH);
  return getName(field, null, () => (isToggle && getSiblingText(field, "nextSibling")) || getPrecedingLabel(field) || (!isToggle && getRowHeader()));
}

function readFormValue(field) {
  if (field.localName === "select") return [...field.selectedOptions].map((option) => normalizeText(option.label)).join("\n");
  if (field.type === "checkbox") return field.checked ? "checked" : "";
  if (field.type === "file") return [...field.files].map((file) => file.name).join("\n");
  if (field.type === "radio") return listRadioGroup(field).filter((radio) => radio.checked).map(getFormFieldLabel).join("");
  return String(field.value ?? field.innerText.trim()).slice(0, MAX_FORM_VALUE_LENGTH).toWellFormed();
}

// Whether the previous action, and not a script of the page, changed `field` to `value`.
function isEditedByAction(field, value) {
  if (field === previousAction.field || inputTargets.has(field)) return true;
  if (field.type === "checkbox") return previousAction.field?.type === "checkbox" && Boolean(field.closest("tr,li")); // "select all"
  const isCopyOfInput = previousAction.field && previousAction.field.type !== "hidden" && readFormValue(previousAction.field) === value;
  return Boolean(previousAction.text) && value.includes(previousAction.text) && !isCopyOfInput; // a widget's backing field
}

function updateFieldHistory(field, resetsHistory) {
  const value = readFormValue(field);
  const history = fieldHistories.get(field);
  if (!history || resetsHistory) {
    fieldHistories.set(field, { initial: value, previous: value });
    editedFields.delete(field);
    return;
  }
  if (value !== history.previous && isEditedByAction(field, value)) {
    editedFields.add(field);
    history.enteredText = previousAction.text;
  }
  if (!editedFields.has(field)) history.initial = value;
  history.previous = value;
}

// The value that `field` will have after the action, or null if the action doesn't set it.
function predictFormValue(field, kind, value) {
  const isActivation = kind === "click" || (kind === "press" && /^(space| )$/i.test(value));
  if (isActivation && field.type === "checkbox") return field.checked ? "" : "checked";
  if (isActivation && field.type === "radio") return getFormFieldLabel(field);
  if (kind === "upload") return value.split(/[\\/]/).at(-1);
  return kind === "type" || kind === "select" ? value : null;
}

function getVisibleText(element, maxLength) {
  const values = [...element.querySelectorAll('input[type="text"]')].slice(0, 10).map((input) => input.defaultValue);
  return normalizeText(`${getContentText(element)} ${values.join(" ")}`).slice(0, maxLength).toWellFormed();
}

// The controls of similar rows have the same tag, type and first word.
function getControlSignature(control) {
  const ownText = isFormField(control) ? "" : control.ariaLabel || control.textContent.trim() || control.value || control.title;
  return `${control.localName} ${control.type} ${normalizeText(ownText).split(" ")[0]}`;
}

// The row or card that contains `control`, and its siblings that have a similar control.
function findControlRows(control) {
  const signature = getControlSignature(control);
  const hasSimilarControl = (row) => [...row.querySelectorAll(control.localName)].some((other) => getControlSignature(other) === signature);
  let row = getParent(control);
  for (let depth = 0; row && row !== document.body && depth < MAX_ROW_DEPTH; depth++, row = getParent(row)) {
    if (/^t[dh]$/.test(row.localName)) continue;
    const isListItem = row.matches('tr,li,article,[role="row"],[role="listitem"]');
    if (!isListItem && normalizeText(row.textContent).length > MAX_ROW_TEXT_LENGTH) break; // a section of the page
    const isAlike = (other) => other.localName === row.localName && (isListItem || other.classList[0] === row.classList[0]);
    const siblings = [...(row.parentNode.children ?? [])].slice(0, MAX_ROW_COUNT).map(wrapForm);
    const otherRows = siblings.filter((other) => other !== row && isAlike(other) && hasSimilarControl(other));
    if (otherRows.length || (row.localName === "tr" && row.cells.length > 2)) return { row, otherRows };
  }
  return { row: null, otherRows: [] };
}

function describeFormField(field, form, predictedValue) {
  const history = fieldHistories.get(field);
  const kind = getFormFieldKind(field);
  const isRadio = field.type === "radio";
  const value = predictedValue ?? history.previous;
  const options = isRadio ? listRadioGroup(field).map(getFormFieldLabel) : [...(field.options ?? [])].map((option) => normalizeText(option.label));
  const legend = isRadio && field.closest("fieldset")?.querySelector("legend");
  const row = kind === "checkbox" && value !== history.initial && findControlRows(field).row;
  const hiddenValue = editedFields.has(field) ? history.enteredText : ""; // its real value may be markup or JSON
  return {
    name: normalizeText(field.name),
    label: isRadio ? normalizeText(legend ? getContentText(legend) : field.name) : getFormFieldLabel(field),
    kind,
    initial_value: kind === "hidden" ? "" : history.initial,
    value: kind === "hidden" ? hiddenValue : value,
    options: options.slice(0, MAX_FORM_OPTION_COUNT),
    is_required: field.required === true || field.ariaRequired === "true",
    is_search: field.matches(SEARCH_FIELD_SELECTOR),
    is_in_form: Boolean(form) && getOwnerForm(field) === form,
    record: row ? getVisibleText(row, MAX_ROW_TEXT_LENGTH) : "",
  };
}

const getOwnerForm = (element) => wrapForm(element.form instanceof HTMLFormElement ? element.form : element.closest("form"));

function describeFormFields(control, kind, value, resetsHistory) {
  const targetField = control && isFormField(control) ? getGroupLeader(control) : null;
  const form = control && control.localName !== "a" ? getOwnerForm(control) : null;
  const scopes = [form, control && getRoot(control), document].filter(Boolean);
  const candidates = new Set([...editedFields, ...scopes.flatMap((scope) => [...scope.querySelectorAll(FORM_FIELD_SELECTOR)])]);
  const connected = [...candidates].filter((field) => field.isConnected && isFormField(field)).slice(0, MAX_FORM_FIELD_COUNT);
  const fields = [...new Set([...connected.map(getGroupLeader), targetField])].filter(Boolean);
  for (const field of fields) updateFieldHistory(field, resetsHistory);
  inputTargets.clear();
  previousAction = { field: targetField, text: kind === "click" && control ? normalizeText(control.textContent) : value };
  const predictedValue = targetField && predictFormValue(control, kind, value);
  const isReported = (field) => field === targetField || editedFields.has(field) || (form && getOwnerForm(field) === form && !field.disabled);
  return fields.filter(isReported).map((field) => describeFormField(field, form, field === targetField ? predictedValue : null));
}

function findActionControl(key, point) {
  const element = key ? observedNodes.get(key) : point ? getElementAt(...point) : document.hasFocus() && getFocusedElement();
  if (!element || element === document.documentElement || (element === document.body && !element.isContentEditable)) return null;
  const isControl = (node) => getDeclaredRole(node) || node.control || hasPressListener(node);
  return getField(key ? element : (findAncestor(element, isControl) ?? element));
}

const findDefaultButton = (form) => [...(form?.elements ?? [])].find((element) => element.type === "submit" || element.type === "image");

function describeActionControl(control, kind, value) {
  const isEnter = kind === "press" && /(^|\+)(enter|return)$/i.test(value);
  if (isFormField(control) && !isEnter) return { role: "field", label: getFormFieldLabel(control) };
  if (isFormField(control)) {
    const button = findDefaultButton(getOwnerForm(control));
    return { role: "button", label: button ? getName(button, "button") : "", name: normalizeText(button?.name) };
  }
  if (kind === "press" && !isEnter && !/^(space| )$/i.test(value)) return { role: "button", label: value }; // a shortcut
  const role = control.matches(NAVIGATION_CONTROL_SELECTOR) ? "link" : "button";
  return { role, label: getName(control, role), name: normalizeText(control.name) };
}

// Return the context of the action on the element `key`, else at `point`, else at the focus.
// Null if the target is in a child frame. With `resetsHistory`, the current values become the initial ones.
function describeActionTarget(key, point, kind, value, resetsHistory) {
  const control = findActionControl(key, point);
  if (/^i?frame$/.test(control?.localName)) return null;
  const headingElements = [...document.querySelectorAll(MAIN_HEADING_SELECTOR)].filter((heading) => heading.checkVisibility());
  const headings = headingElements.slice(0, MAX_HEADING_COUNT).map((heading) => getVisibleText(heading, MAX_ROW_TEXT_LENGTH));
  const fields = describeFormFields(control, kind, value, resetsHistory);
  const page = { kind, fields, headings: [normalizeText(document.title), ...headings], url: location.href };
  if (!control) return page;
  const form = control.localName === "a" ? null : getOwnerForm(control);
  const section = wrapForm(control.closest('dialog,[role$="dialog"]')) ?? form;
  const { row, otherRows } = findControlRows(control);
  enabledControls = [control, ...(form?.elements ?? [])].filter((element) => element.disabled === false);
  return {
    ...page,
    ...describeActionControl(control, kind, value),
    has_form: Boolean(form),
    has_submit_button: Boolean(findDefaultButton(form)),
    record: row ? getVisibleText(row, MAX_ROW_TEXT_LENGTH) : "",
    other_records: otherRows.map((other) => getVisibleText(other, MAX_ROW_TEXT_LENGTH)),
    section: section ? getVisibleText(section, MAX_SECTION_TEXT_LENGTH) : "",
  };
}

// Pages disable a form's controls when it is submitted, and expect a new document to replace them.
function enableFormControls() {
  for (const control of enabledControls) control.disabled = false;
}
