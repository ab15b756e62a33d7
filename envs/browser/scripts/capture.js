// Reporting a user's own input to input_capture.py. Without its binding, nothing here has any effect.

const REPORTED_KEYS = ["Enter", "ArrowDown", "ArrowUp"]; // in a one-line field, where they submit or pick a suggestion
const MAX_HOVERED_KEYS = 9;

let hoveredKeys = []; // of the last observed elements that the pointer was over
let lastEdit = null; // the `{ field, target }` of the last input event

// Report each trusted event of `type` for which `describeEvent(event)` returns an object.
function captureEvents(type, describeEvent) {
  const reportEvent = (event) => {
    const description = event.isTrusted && window.__memonautReportInput && describeEvent(event);
    if (description) window.__memonautReportInput(encodeJson(description));
  };
  addWindowListener(type, reportEvent, true);
}

// Return the serialized item of the innermost element that an observation would list for `node`, or null.
function findListedElement(node) {
  const items = collectItems().filter(
    (item) => item.kind === "element" && item.isVisible && item.role !== "scrollable",
  );
  const labelledField = findAncestor(node, (ancestor) => ancestor.localName === "label")?.control;
  const match =
    items.findLast((item) => containsNode(item.node, node) || getField(item.node) === node) ??
    items.find((item) => item.node === labelledField);
  return match ? serializeItem(match) : null;
}

// Return the target of `event`, or the focused element if that is inside the target's shadow root.
const getInnermostTarget = (event) =>
  containsNode(event.target, getFocusedElement()) ? getFocusedElement() : event.target;

function describePointerEvent(kind, event) {
  const hit = getElementAt(event.clientX, event.clientY);
  if (!hit) return null;
  return {
    kind,
    target: findListedElement(hit),
    point: window === window.top ? [event.clientX, event.clientY] : null,
    hovered_keys: hoveredKeys,
    is_focusing: isEditable(hit) || Boolean(findAncestor(hit, (node) => node.localName === "select")),
  };
}

function recordHover(event) {
  const element = findAncestor(getElementAt(event.clientX, event.clientY), (node) => nodeKeys.has(node));
  if (element) hoveredKeys = [...hoveredKeys, nodeKeys.get(element)].slice(-MAX_HOVERED_KEYS);
}

// Describe a click that a key made on the focused control. Enter in a field also clicks the form's unfocused button.
function describeKeyboardClick(event) {
  if (event.detail !== 0 || getInnermostTarget(event) !== getFocusedElement()) return null;
  return { kind: "click", is_from_keyboard: true, target: findListedElement(getFocusedElement()) };
}

function describeKeyPress(event) {
  const field = getFocusedElement();
  const isOneLineField = field?.localName === "input" && isEditable(field);
  const isReported = event.key === "Escape" || (isOneLineField && REPORTED_KEYS.includes(event.key));
  return isReported && !event.isComposing ? { kind: "press", value: event.key } : null;
}

function describeEdit(event) {
  const field = getInnermostTarget(event);
  if (["checkbox", "radio"].includes(field.type)) return null;
  if (lastEdit?.field !== field) lastEdit = { field, target: findListedElement(field) };
  const { target } = lastEdit;
  if (field.localName === "select") return { kind: "select", target, value: getValue(field) };
  if (field.type === "file") return { kind: "upload", target, value: getValue(field) };
  return { kind: "type", target, value: field.value ?? field.innerText, is_password: isPassword(field) };
}

captureEvents("pointerover", recordHover);
captureEvents(
  "pointerdown",
  (event) => event.button !== 1 && describePointerEvent(event.button ? "right_click" : "click", event),
);
captureEvents("dblclick", (event) => describePointerEvent("double_click", event));
captureEvents("click", describeKeyboardClick);
captureEvents("keydown", describeKeyPress);
captureEvents("input", describeEdit);
