// Widgets that draw themselves around a field too small or transparent to see: code editors, searchable selects and
// styled sliders. The visible ancestor, the field's host, is observedNodes in its place.

const HOSTED_SELECTOR = 'textarea,[role="textbox"],input[role="combobox"],input[aria-autocomplete],input[type="range"]';
const EDITOR_LINE_SELECTOR = ".view-line,.ace_line,.CodeMirror-line";
const MAX_HOST_DEPTH = 4;
const hostedFields = new WeakMap(); // host -> field
const fieldHosts = new WeakMap(); // field -> host

function isConcealed(field) {
  const style = getComputedStyle(field);
  const rect = field.getBoundingClientRect();
  if (rect.width < 12 || rect.height < 4 || style.clip !== "auto" || style.clipPath === "inset(50%)") return true;
  if (field.editContext && style.position === "absolute") return true; // it only follows the caret
  if (style.opacity === "0") return field.type !== "range";
  const parent = getParent(field);
  return parent.clientHeight < 4 && getComputedStyle(parent).overflow === "hidden";
}

function hasTextCursor(host, field) {
  const descendants = [...host.querySelectorAll("div")].slice(0, 400);
  return (
    Boolean(field.editContext) ||
    hasPressListener(host) ||
    [host, ...descendants].some((node) => node !== field && getComputedStyle(node).cursor === "text")
  );
}

// Return the visible ancestor that stands in for the concealed `field`, if any.
function findHost(field) {
  const isEditor = field.localName !== "input";
  const [minWidth, minHeight] = field.type === "range" ? [8, 8] : [40, 14];
  const candidates = [];
  let node = getParent(field);
  for (let depth = 0; node && node !== document.body && depth < MAX_HOST_DEPTH; depth++, node = getParent(node)) {
    const rect = node.getBoundingClientRect();
    if (rect.width >= minWidth && rect.height >= minHeight) candidates.push(node);
  }
  const [nearest, next] = candidates;
  if (isEditor) return nearest && hasTextCursor(nearest, field) ? nearest : null;
  // A select shows its value beside the input's own wrapper.
  const showsValue =
    field.type !== "range" && next && !nearest.textContent.trim() && next.offsetHeight < 2.5 * nearest.offsetHeight;
  return showsValue ? next : nearest;
}

// Update `hostedFields` and `fieldHosts` for the fields under `root`.
function updateHosts(root) {
  for (const field of root.querySelectorAll(HOSTED_SELECTOR)) {
    hostedFields.delete(fieldHosts.get(field));
    fieldHosts.delete(field);
    const host =
      field.ariaHidden !== "true" &&
      field.checkVisibility({ visibilityProperty: true }) &&
      isConcealed(field) &&
      findHost(field);
    if (!host || hostedFields.has(host)) continue;
    hostedFields.set(host, field);
    fieldHosts.set(field, host);
  }
}

// Return what a host displays as its field's content. An editor's input buffer holds only a fragment.
function getHostedValue(field) {
  const host = fieldHosts.get(field);
  if (field.localName === "input") return field.value || normalizeText(getContentText(host));
  const lines = [...host.querySelectorAll(EDITOR_LINE_SELECTOR)];
  lines.sort((a, b) => a.getBoundingClientRect().top - b.getBoundingClientRect().top); // line elements are recycled
  const text = lines.length ? lines.map((line) => line.textContent).join("\n") : host.innerText;
  return text.replaceAll("\u200b", "").replaceAll("\u00a0", " ").trim();
}

// Return whether `field` is a select's empty search input, laid over the text of its value.
const isOverlayInput = (field) =>
  field.role === "combobox" && !field.value && getComputedStyle(field).position === "absolute";
