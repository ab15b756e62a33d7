// An element's states, from its properties, ARIA attributes, class names and data attributes.

// The personal detail that a field requests by its type or its autocomplete tokens.
const DETAIL_PATTERNS = Object.entries({
  "wants-email": /\bemail\b/i,
  "wants-phone": /\btel\b/i,
  "wants-name": /\bname\b/i,
  "wants-address": /\baddress\b|postal-code/i,
  "wants-account": /cc-number|cc-csc/i,
  "wants-card-number": /cc-number/i,
  "wants-card-code": /cc-csc/i,
  "wants-one-time-code": /one-time-code/i,
});
const STATE_TOKEN =
  /^(?:[\w-]*?[-_])??(?<!(?:not|no|non|un|in)[-_])(disabled|unavailable|selected|active|current|chosen|checked|ticked)$/i;
const TOKEN_STATES = {
  disabled: "disabled",
  unavailable: "disabled",
  checked: "checked",
  ticked: "checked",
  selected: "selected",
  active: "selected",
  current: "selected",
  chosen: "selected",
};
const STATE_ATTRIBUTES = ["data-disabled", "data-unavailable", "data-selected", "data-active", "data-checked"];

const isDisabled = (element) => element.matches(":disabled") || element.ariaDisabled === "true";

// Return the class names and data attributes that may name a state. A list item or cell often has its only child's.
function getStateTokens(element) {
  const tokens = [...element.classList, element.getAttribute("data-state") ?? ""];
  const parent = getParent(element);
  if (/^(li|td)$/.test(parent?.localName) && parent.childElementCount === 1) tokens.push(...parent.classList);
  return [...tokens, ...STATE_ATTRIBUTES.filter((name) => ["", "true"].includes(element.getAttribute(name)))];
}

// Return the set of states that `element` shows only through its class names, cursor or decoration.
function getStyledStates(element, style) {
  if (FIELD_TAGS.has(element.localName) && INPUT_ROLES[element.type] !== "button") return new Set();
  const states = new Set(
    getStateTokens(element).map((token) => TOKEN_STATES[token.match(STATE_TOKEN)?.[1].toLowerCase()]),
  );
  if (style.cursor === "not-allowed") states.add("disabled");
  if (element.ariaCurrent && element.ariaCurrent !== "false") states.add("selected");
  if (style.textDecorationLine.includes("line-through") && /^\s*[\d:.]+\s*$/.test(element.textContent))
    states.add("disabled"); // a day or a time
  const hasTick = (pseudoElement) => /[✓✔☑✅]/.test(getComputedStyle(element, pseudoElement).content);
  if (element.localName !== "a" && (hasTick("::before") || hasTick("::after"))) states.add("checked");
  // An explicit ARIA state overrides a class name.
  if (element.ariaSelected === "false" || element.ariaPressed || element.ariaChecked || element.isContentEditable)
    states.delete("selected");
  if (element.ariaChecked === "false") states.delete("checked");
  return states;
}

// Return a slider's range, as "min=0" and "max=100". Empty for any other element, or if the range is unknown.
function getRangeStates(element) {
  if (element.type === "range") return [`min=${element.min || 0}`, `max=${element.max || 100}`];
  if (element.role === "slider") return [`min=${element.ariaValueMin ?? 0}`, `max=${element.ariaValueMax ?? 100}`];
  const range = sliderTracks.has(element) && readStyledSlider(element).range;
  return range ? [`min=${range[0]}`, `max=${range[1]}`] : [];
}

// Return the names of the states of `element`, whose computed style is `style`.
function getStates(element, style) {
  const styledStates = getStyledStates(element, style);
  const expansion = element.localName === "summary" ? String(element.parentElement?.open) : element.ariaExpanded;
  const isPasswordField = isPassword(element);
  const isScrollable =
    element.localName !== "select" && (isScrollContainer(element, style) || isWheelPanel(element, style));
  const flags = {
    checked:
      element.checked === true ||
      element.ariaChecked === "true" ||
      element.ariaPressed === "true" ||
      styledStates.has("checked"),
    selected: element.ariaSelected === "true" || styledStates.has("selected"),
    expanded: expansion === "true",
    collapsed: expansion === "false",
    disabled: isDisabled(element) || styledStates.has("disabled"),
    readonly: element.readOnly === true && !fieldHosts.has(element),
    required: element.required === true,
    invalid: element.ariaInvalid === "true" || element.matches(":user-invalid"),
    focused: element === getFocusedElement(),
    password: isPasswordField,
    secret: isPasswordField ? element.type !== "password" : secretFields.has(element), // its pixels need a mask
    scrollable: isScrollable,
    "scrollable-x": isScrollable && hasScrollRange(element, style, true),
  };
  const declaration = FIELD_TAGS.has(element.localName) ? `${element.type} ${element.autocomplete}` : "";
  const details = DETAIL_PATTERNS.filter(([, pattern]) => pattern.test(declaration)).map(([state]) => state);
  return [...Object.keys(flags).filter((state) => flags[state]), ...details, ...getRangeStates(element)];
}
