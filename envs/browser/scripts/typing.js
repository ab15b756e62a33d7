// Preparing a field for typing, and reading the result back.

const isEditable = (element) =>
  Boolean(element) &&
  (element.isContentEditable ||
    Boolean(element.editContext) ||
    element.localName === "textarea" ||
    (element.localName === "input" && !["button", "checkbox", "radio", "file"].includes(INPUT_ROLES[element.type])));

// Return whether `field` belongs to a code editor, which has its own document and selection, and rewrites keystrokes.
function isCodeEditor(field) {
  if (field.editContext || (field.localName === "textarea" && fieldHosts.has(field))) return true;
  const style = getComputedStyle(field);
  return field.isContentEditable && (style.whiteSpace === "pre" || /monospace/.test(style.fontFamily));
}

let valueBeforeTyping = null; // until an input event comes
addWindowListener("input", () => (valueBeforeTyping = null), true);

// Set whether the value of the field `key` is masked in observations.
function markSecret(key, isSecret) {
  const field = getField(observedNodes.get(key));
  if (isSecret) secretFields.add(field);
  else secretFields.delete(field);
}

// Record a field's state for `hasIgnoredTyping`. Return its content.
function beginTyping(key) {
  const field = getField(observedNodes.get(key));
  valueBeforeTyping = getRawContent(field);
  return valueBeforeTyping;
}

// Return whether the field is still focused, and has had neither an input event nor a change since `beginTyping`.
function hasIgnoredTyping(key) {
  const field = observedNodes.has(key) && getField(observedNodes.get(key));
  if (field !== getFocusedElement()) return false;
  // A date field has no value until all its parts are filled.
  return getRawContent(field) === valueBeforeTyping && !field.validity?.badInput;
}

function moveCursorToEnd() {
  getSelection().modify("move", "forward", "documentboundary");
}

// Select a field's content, so that typing replaces it. Returns whether there was any.
function selectContent(key) {
  const field = getField(observedNodes.get(key));
  valueBeforeTyping = field.value;
  if (field.isContentEditable) getSelection().selectAllChildren(field);
  else field.select();
  return Boolean(field.isContentEditable ? field.textContent : field.value);
}

// Dispatch a synthetic clipboard event, which leaves the system's clipboard alone. Returns whether the page handled it.
function dispatchClipboardEvent(field, type, clipboardData) {
  return !field.dispatchEvent(
    new ClipboardEvent(type, { clipboardData, bubbles: true, cancelable: true, composed: true }),
  );
}

const getRawContent = (field) => field.editContext?.text ?? field.value ?? field.innerText;

// Paste `text` into the field `key`. Returns whether the page took it.
function pasteText(key, text) {
  const field = getField(observedNodes.get(key));
  const before = getRawContent(field);
  const data = new DataTransfer();
  data.setData("text/plain", text);
  return dispatchClipboardEvent(field, "paste", data) || getRawContent(field) !== before;
}

// Return the whole document of a code editor, in which everything is selected. Editors render only the visible lines.
function readEditor(key) {
  const field = getField(observedNodes.get(key));
  const data = new DataTransfer();
  dispatchClipboardEvent(field, "copy", data);
  return data.getData("text/plain") || getRawContent(field);
}

// Return a field's content after typing, with the text around it. Null if the field is gone or has passed the focus on.
function readTyped(key, length) {
  const field = observedNodes.has(key) && getField(observedNodes.get(key));
  if (!field || field !== getFocusedElement()) return null;
  if (field.isContentEditable) return { value: field.innerText, surroundings: "" };
  if (field.maxLength >= 0 && length > field.maxLength)
    throw new ActionError(`The field takes only ${field.maxLength} characters.`);
  if (length && !field.value && field.type === "number") throw new ActionError("The field takes only a number.");
  if (length && field.value === valueBeforeTyping) throw new ActionError("The field ignored the typing.");
  let wrapper = field;
  for (let depth = 0; depth < MAX_HOST_DEPTH; depth++) wrapper = getParent(wrapper) ?? wrapper;
  return { value: field.value, surroundings: normalizeText(wrapper.textContent.slice(0, MAX_TEXT_LENGTH)) };
}
