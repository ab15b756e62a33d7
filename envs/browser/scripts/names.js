// An element's accessible name, value and options.

const MAX_TEXT_LENGTH = 4000; // Python truncates further, after redaction
const MAX_OPTIONS = 1000;
const FIELD_TAGS = new Set(["input", "select", "textarea"]);
const UNREAD_TAGS = new Set(["script", "style", "noscript", "template", "head", "desc", "defs"]);
const DEFAULT_BUTTON_NAMES = { submit: "Submit", reset: "Reset" };
const SUGGESTING_FIELD_SELECTOR =
  '[type="search"],[role="combobox"],[role="searchbox"],[role="combobox"] *,[aria-autocomplete],[aria-controls],[aria-haspopup],[list]';

const passwordFields = new WeakSet(); // retained, because "show password" changes the type
const secretFields = new WeakSet();

const truncateText = (text) => text.slice(0, MAX_TEXT_LENGTH);

// Return the field that a label or a host stands in for, or else `element` itself.
const getField = (element) =>
  (element.localName === "label" && element.control) || hostedFields.get(element) || element;

// Return the text and the labels of the descendants of `node`, without the values of fields.
function getContentText(node, includesHidden = false) {
  let text = "";
  for (const child of getChildren(node)) {
    if (text.length > MAX_TEXT_LENGTH) break;
    if (child.nodeType === Node.TEXT_NODE) text += truncateText(child.data);
    if (child.nodeType !== Node.ELEMENT_NODE || UNREAD_TAGS.has(child.localName) || FIELD_TAGS.has(child.localName))
      continue;
    const style = getComputedStyle(child);
    const isHidden = style.display === "none" || style.visibility === "hidden" || child.ariaHidden === "true";
    if (isHidden && !includesHidden && child.localName !== "title") continue;
    const label = child.getAttribute("aria-label") || child.getAttribute("alt");
    const separator = label || child.localName === "br" || style.display !== "inline" ? " " : "";
    text += separator + (label || getContentText(child, includesHidden)) + separator;
  }
  return text;
}

// Return the first text node of `element` that is not blank, or "".
function getFirstText(element) {
  const walker = document.createTreeWalker(unwrapForm(element), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (node.data.trim() && !UNREAD_TAGS.has(node.parentNode.localName)) return truncateText(node.data);
  }
  return "";
}

// Return the first distinct words of `identifier`: "icon trash" for "icon icon-trash".
const splitIdentifier = (identifier) => [...new Set(identifier.split(/[\s_-]+/))].slice(0, 4).join(" ");

function getLabelledByText(element) {
  const ids = (element.getAttribute("aria-labelledby") ?? "").split(/\s+/).filter(Boolean);
  const labels = ids.map((id) => wrapForm(getRoot(element).getElementById?.(id))).filter(Boolean);
  return labels.map((label) => getContentText(label, true)).join(" ");
}

// Return the name of `element`, from the first source that gives one.
// With an empty `role`, class names are not used, because hovering changes them.
// `getAdjacentText` returns the text beside the element, which is the only label that many fields have.
function getName(element, role, getAdjacentText = () => "") {
  const getAttribute = (name) => element.getAttribute(name);
  const isInputButton = element.localName === "input" && INPUT_ROLES[element.type] === "button";
  const hasValue =
    (FIELD_TAGS.has(element.localName) && !isInputButton) || element.isContentEditable || role === "slider";
  const sources = [
    () => getLabelledByText(element),
    () => getAttribute("aria-label"),
    () => [...(element.labels ?? [])].map((label) => getContentText(label)).join(" "),
    () => isInputButton && (getAttribute("alt") || element.value || DEFAULT_BUTTON_NAMES[element.type]),
    () => getAttribute("alt"),
    () => !hasValue && (role === "scrollable" ? getFirstText(element) : getContentText(element)),
    () => ["title", "placeholder", "aria-placeholder", "data-placeholder"].map(getAttribute).find(Boolean),
    () => element === document.body && window.frameElement?.title,
    () => hasValue && getAdjacentText(),
    () => !hasValue && (element.querySelector("[title]")?.getAttribute("title") || getContentText(element, true)),
    () => !hasValue && role !== "scrollable" && getIconName(element),
    () =>
      splitIdentifier(getAttribute("name") || getAttribute("id") || (!hasValue && role && getAttribute("class")) || ""),
  ];
  for (const getText of sources) {
    const name = normalizeText(getText() || "");
    if (name) return truncateText(name);
  }
  return "";
}

// Return whether `element` is, or has been, a password field.
function isPassword(element) {
  if (element.localName !== "input") return false;
  const isMasked = element.type === "password" || getComputedStyle(element).webkitTextSecurity !== "none";
  // Search fields declare new-password only to suppress autofill.
  const identifiers = `${element.name} ${element.className} ${element.placeholder} ${element.ariaLabel}`;
  const isSearch = element.matches(SUGGESTING_FIELD_SELECTOR) || /search|filter/i.test(identifiers);
  const isDeclared =
    /current-password$/.test(element.autocomplete) || (/new-password$/.test(element.autocomplete) && !isSearch);
  if (isMasked || isDeclared) passwordFields.add(element);
  return passwordFields.has(element);
}

function getUnmaskedValue(element) {
  if (element.localName === "select")
    return [...element.selectedOptions].map((option) => normalizeText(option.label)).join(", ");
  if (element.type === "file") return [...element.files].map((file) => file.name).join(", ");
  if (sliderTracks.has(element)) return String(readStyledSlider(element).value);
  if (fieldHosts.has(element) && element.type !== "range") return getHostedValue(element);
  if (FIELD_TAGS.has(element.localName) && !["button", "checkbox", "radio"].includes(INPUT_ROLES[element.type])) {
    return isOverlayInput(element) ? normalizeText(getContentText(getParent(element))) : element.value;
  }
  if (element.isContentEditable || element.editContext) return element.innerText.trim();
  if (element.role === "combobox" && element.matches("[aria-label],[aria-labelledby]"))
    return normalizeText(getContentText(element));
  return element.ariaValueText ?? element.ariaValueNow ?? "";
}

// Return the value that `element` displays, or "****" for a password or secret.
function getValue(element) {
  const value = getUnmaskedValue(element);
  return value && (isPassword(element) || secretFields.has(element)) ? "****" : truncateText(value);
}

// Return the labels of the options that can be chosen in a native select.
function getOptionLabels(element) {
  if (element.localName !== "select") return [];
  const options = [...element.options].filter((option) => !option.matches(":disabled") && !option.hidden);
  return options.slice(0, MAX_OPTIONS).map((option) => truncateText(normalizeText(option.label)));
}
