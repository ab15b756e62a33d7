// The page's part of an action: finding a safe point, and the changes that input events can't make.

const PICKER_FORMATS = {
  date: "2031-04-17",
  time: "14:30",
  "datetime-local": "2031-04-17T14:30",
  month: "2031-04",
  week: "2031-W16",
  color: "#3366cc",
  range: "a number within its range",
};
const GUARDED_EVENTS = [
  "pointerdown",
  "mousedown",
  "pointerup",
  "mouseup",
  "click",
  "auxclick",
  "dblclick",
  "contextmenu",
];
const MAX_OPTION_LENGTH = 200; // observation.py truncates labels to this
const MAX_OPTIONS_IN_ERROR = 20;

let clickGuard = null; // `{ element, hasPress, obstruction }` during a click on an element
let lastKeyEvent = null;

const describeElement = (element) => `<${element.localName}> "${normalizeText(truncateText(element.textContent))}"`;

// Return the observed element `key`. Throws if it has been removed, relabelled or disabled since.
function getUnchangedElement(key) {
  const element = observedNodes.get(key);
  if (!element?.isConnected) throw new ActionError("The element is no longer on the page.");
  const { label, isChanging } = observedLabels.get(element);
  const currentLabel = getIdentityLabel(element);
  const maskDigits = (text) => (isChanging ? text.replace(/\d+/g, "0") : text); // a countdown stays the same button
  if (maskDigits(currentLabel) !== maskDigits(label))
    throw new ActionError(`The element has changed: it now reads "${currentLabel}".`);
  if (isDisabled(getField(element))) throw new ActionError("The element is disabled.");
  return element;
}

// Return a point at which a press reaches the element `key`, after scrolling to it if needed. Throws if there is none.
function exposeElement(key) {
  const element = getUnchangedElement(key);
  const record = observedLabels.get(element);
  if (record.isOffscreen || !intersectRects(element.getBoundingClientRect(), getViewport())) {
    beginAction();
    element.scrollIntoView({ block: "center", behavior: "instant" });
    record.isOffscreen = false;
  }
  const point = findPointOn(element) ?? findPointOn(element, containsNode);
  if (point) return point;
  const rect = getVisibleRect(element);
  const obstruction = rect && getElementAt(...getCentre(rect));
  throw new ActionError(
    obstruction ? `The element is covered by ${describeElement(obstruction)}.` : "The element is no longer visible.",
  );
}

// Cancel `event` if it belongs to a guarded click whose press landed on another element.
function cancelMisdirectedEvent(event) {
  if (!clickGuard || !event.isTrusted) return;
  if (event.type === "pointerdown" && !clickGuard.hasPress) {
    const hit = getElementAt(event.clientX, event.clientY);
    const isOnTarget = receivesPress(clickGuard.element, hit) || containsNode(clickGuard.element, hit);
    clickGuard.hasPress = true;
    clickGuard.obstruction = isOnTarget ? null : describeElement(hit ?? event.target);
  }
  if (!clickGuard.obstruction) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

for (const type of GUARDED_EVENTS) addWindowListener(type, cancelMisdirectedEvent, true);
addWindowListener("keydown", (event) => (lastKeyEvent = event), true);

// Return the point at which to click the element `key`, and cancel a click that lands elsewhere.
function startClickGuard(key) {
  const point = exposeElement(key);
  clickGuard = { element: observedNodes.get(key), hasPress: isScriptingDisabled, obstruction: null };
  return point;
}

// End the guard. Throws if the click did not reach its element.
function stopClickGuard() {
  const { hasPress, obstruction } = clickGuard ?? { hasPress: true };
  clickGuard = null;
  if (obstruction) throw new ActionError(`The click was cancelled: ${obstruction} moved in front of the element.`);
  if (!hasPress) throw new ActionError("The click did not reach the element: something moved in front of it.");
}

// Return whether the page prevented the default action of the last key press since the previous call.
function takeKeyHandled() {
  const isHandled = Boolean(lastKeyEvent?.defaultPrevented);
  lastKeyEvent = null;
  return isHandled;
}

// Return the properties of `field` that decide how text is entered: `FieldInfo` in text_entry.py.
function describeField(field, key) {
  // An element that is not a field may pass the focus to one, as code editors and search bars do.
  const mayPassFocus =
    field.localName !== "select" && /^(textbox|searchbox|combobox|)$/.test(getDeclaredRole(field) ?? "");
  return {
    key,
    tag: field.localName,
    input_type: String(field.type ?? ""),
    is_editable: isEditable(field),
    may_pass_focus: mayPassFocus,
    is_picker: field.localName === "input" && field.type in PICKER_FORMATS,
    is_password: isPassword(field),
    is_readonly: field.readOnly === true,
    is_code_editor: isCodeEditor(field),
    is_custom_slider: (field.role === "slider" && field.localName !== "input") || sliderTracks.has(field),
    is_expanded: field.ariaExpanded === "true",
  };
}

const inspectElement = (key) => describeField(getField(getUnchangedElement(key)), key);

// Return `describeField` for the focused element, or null if the focus is in another frame or on no element.
function inspectFocus() {
  const element = getFocusedElement();
  if (!element || !document.hasFocus() || /^i?frame$/.test(element.localName)) return null;
  return element === document.body && !isEditable(element) ? null : describeField(element, registerNode(element));
}

function focusElement(key) {
  exposeElement(key);
  getField(observedNodes.get(key)).focus({ preventScroll: true });
}

function dispatchChangeEvents(field) {
  beginAction();
  field.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  field.dispatchEvent(new Event("change", { bubbles: true }));
}

function hasAcceptedValue(field, value) {
  if (field.type === "range") return Number(field.value) === Number(value);
  if (field.type === "color") return field.value === value.toLowerCase();
  return Boolean(field.value) || !value;
}

// Set a date, time, colour or range input to `value`. Throws, leaving it unchanged, if the value is invalid.
function setPickerValue(key, value) {
  const field = getField(observedNodes.get(key));
  const previousValue = field.value;
  // The prototype's setter, because frameworks shadow `value` to distinguish their own writes from the user's.
  const setValue = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.bind(field);
  setValue(value);
  if (hasAcceptedValue(field, value)) return dispatchChangeEvents(field);
  setValue(previousValue);
  throw new ActionError(`This ${field.type} field needs a value like ${PICKER_FORMATS[field.type]}.`);
}

function serializeOtherFields(excluded) {
  const fields = [...document.querySelectorAll("input,textarea,select")].filter((field) => field !== excluded);
  return stringify(fields.map((field) => [field.value, field.checked]));
}

// Dispatch the change events of `select`. Return whether a handler changed the page, started work or navigated.
function dispatchSelectChange(select) {
  let hasNavigated = false;
  const recordNavigation = () => (hasNavigated = true);
  const observer = new MutationObserver(() => {});
  observer.observe(window.document, { subtree: true, childList: true, attributes: true, characterData: true });
  window.navigation?.addEventListener("navigate", recordNavigation);
  const previousValues = serializeOtherFields(select);
  dispatchChangeEvents(select);
  window.navigation?.removeEventListener("navigate", recordNavigation);
  const hasMutations = observer.takeRecords().length > 0;
  observer.disconnect();
  return hasMutations || pendingWork.size > 0 || hasNavigated || serializeOtherFields(select) !== previousValues;
}

// Return the enabled option of `select` for which `matches(label)` is true. Throws an error that quotes `text` if none is.
function findOption(select, text, ...predicates) {
  const options = [...select.options].filter((option) => !option.matches(":disabled"));
  for (const matches of predicates) {
    const option = options.find((candidate) => matches(normalizeText(candidate.label)));
    if (option) return option;
  }
  throw new ActionError(
    `There is no option "${text}". The options are: ${getOptionLabels(select).slice(0, MAX_OPTIONS_IN_ERROR).join(", ")}.`,
  );
}

// Select the option `label` of a native select, or toggle it in a multiple list. Throws if the page rejects it.
function selectOption(key, label) {
  focusElement(key);
  const select = getField(observedNodes.get(key));
  const expected = normalizeText(label);
  const option = findOption(
    select,
    label,
    (actual) => actual === expected,
    (actual) => actual.toLowerCase() === expected.toLowerCase(),
    (actual) => label.length >= MAX_OPTION_LENGTH && actual.startsWith(expected),
  );
  const isSelected = !(select.multiple && option.selected);
  option.selected = isSelected;
  // A menu of commands resets itself after it acts. Only a reset with no other effect is a rejection.
  const hasEffect = dispatchSelectChange(select);
  if (option.selected !== isSelected && !hasEffect) throw new ActionError(`The page rejected the option "${label}".`);
}

// Throw unless the label of an option of the select `key` starts with `text`, as type-ahead requires.
function checkOptionPrefix(key, text) {
  findOption(observedNodes.get(key), text, (label) =>
    label.toLowerCase().startsWith(normalizeText(text).toLowerCase()),
  );
}
