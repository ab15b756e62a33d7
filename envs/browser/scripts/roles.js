// Which elements can be operated, and in what role.

const CONTROL_SELECTOR = "a[href],button,input,select,textarea,summary,[role],[onclick],[contenteditable],[tabindex]";
const WIDGET_ROLES = new Set(
  (
    "button link checkbox radio switch tab menuitem menuitemcheckbox menuitemradio option treeitem combobox " +
    "textbox searchbox slider spinbutton"
  ).split(" "),
);
const INPUT_ROLES = {
  button: "button",
  submit: "button",
  reset: "button",
  image: "button",
  checkbox: "checkbox",
  radio: "radio",
  range: "slider",
  number: "spinbutton",
  search: "searchbox",
  file: "file",
};
const TABLE_PARTS = ["thead", "tbody", "tfoot", "tr"];
const TAG_ROLES = { button: "button", summary: "button", textarea: "textbox", canvas: "canvas" };
const PRESS_EVENTS = ["click", "dblclick", "mousedown", "mouseup", "pointerdown", "pointerup", "contextmenu"];
const HOVER_EVENTS = ["mouseenter", "mouseover", "pointerenter", "pointerover"];
const WHEEL_EVENTS = ["wheel", "mousewheel"];
const MAX_OWN_EVENT_TYPES = 60; // a framework's root element listens for every type, on behalf of its descendants
const REVEALING_PROPERTIES = [
  "display",
  "visibility",
  "opacity",
  "max-height",
  "height",
  "left",
  "top",
  "transform",
  "clip",
];

const listenedTypes = new WeakMap(); // element -> the event types that it has listeners for
const hoverSelectorCache = new WeakMap(); // style sheet -> `{ ruleCount, selectors }`

EventTarget.prototype.addEventListener = function (type, ...rest) {
  if (this instanceof Element) {
    const element = wrapForm(this);
    if (!listenedTypes.has(element)) listenedTypes.set(element, new Set());
    listenedTypes.get(element).add(type);
  }
  return nativeAddEventListener.call(this ?? window, type, ...rest);
};

const isFrameworkRoot = (element) => listenedTypes.get(element)?.size > MAX_OWN_EVENT_TYPES;

// Return whether `addEventListener` was called on `element` for any of `eventTypes`.
function hasListener(element, eventTypes) {
  const types = listenedTypes.get(element);
  return Boolean(types) && !isFrameworkRoot(element) && eventTypes.some((type) => types.has(type));
}

function hasPressListener(element) {
  const handler =
    element.onclick || element.onmousedown || element.onpointerdown || element.ondblclick || element.oncontextmenu;
  return (Boolean(handler) && !isFrameworkRoot(element)) || hasListener(element, PRESS_EVENTS);
}

// Return the role that the markup of `element` declares, or null.
function getDeclaredRole(element) {
  const tag = element.localName;
  const role = element.getAttribute("role")?.split(" ")[0];
  if (role === "button" && /^(draggable|sortable)/.test(element.ariaRoleDescription)) return "draggable";
  if (WIDGET_ROLES.has(role)) return role;
  if (element.editContext) return "textbox";
  if (tag === "input") return INPUT_ROLES[element.type] ?? "textbox";
  if (tag === "select") return element.multiple || element.size > 1 ? "listbox" : "combobox";
  if (tag === "a" || tag === "area")
    return element.hasAttribute("href") || element.hasAttribute("xlink:href") ? "link" : null;
  if (tag === "video" || tag === "audio") return element.controls ? tag : null;
  if (element.isContentEditable)
    return element === document.body || !getParent(element)?.isContentEditable ? "textbox" : null;
  return TAG_ROLES[tag] ?? null;
}

// Return whether `element` is a list or table that handles presses on behalf of its items or cells.
function isDelegatingPresses(element) {
  if (!hasPressListener(element) || element === document.body) return false;
  if (["ul", "ol", "table", "tbody"].includes(element.localName)) return true;
  const first = wrapForm(element.firstElementChild);
  const last = wrapForm(element.lastElementChild);
  if (first === last || first.localName !== last.localName || first.className !== last.className) return false;
  return Boolean(first.textContent.trim()) && first.attributes.length > 0;
}

// Return the role that listeners or styles imply for `element`, or null. `parent` is its parent's traversal context.
function getImpliedRole(element, style, parent) {
  if (element === document.body || element === document.documentElement || isDelegatingPresses(element)) return null;
  if (element.localName === "form" && style.cursor !== "pointer") return null; // it listens for its controls
  const ownCursor = style.cursor === parent.cursor ? "" : style.cursor;
  if (element.getAttribute("draggable") === "true" || ownCursor === "grab" || ownCursor === "move") return "draggable";
  const isDelegated =
    (parent.isDelegating && !TABLE_PARTS.includes(element.localName)) || parent.matchers.hasDelegatedClick(element);
  if (ownCursor === "pointer" || hasPressListener(element) || isDelegated) return "clickable";
  // An unavailable day or option is listed, as disabled, beside the available ones.
  if (ownCursor === "not-allowed" && !element.querySelector(CONTROL_SELECTOR)) return "clickable";
  if (hasListener(element, ["drop"]) || element.ondrop) return "dropzone";
  return isHoverable(element, parent.matchers) ? "hoverable" : null;
}

// Return whether hovering over `element` is likely to reveal content.
function isHoverable(element, matchers) {
  if (hasListener(element, HOVER_EVENTS) || element.onmouseenter || element.onmouseover) return true;
  if (!matchers.hasHoverRule(element)) return hasHiddenMenu(element);
  // A heading with no hidden sibling reveals only its own permalink.
  const isSiblingVisible = wrapForm(element.nextElementSibling)?.checkVisibility({ visibilityProperty: true }) ?? true;
  return !(/^(h\d|dt)$/.test(element.localName) && isSiblingVisible) || hasHiddenMenu(element);
}

// Return whether `element` has the structure of a drop-down. Style sheets of other origins can't be read.
function hasHiddenMenu(element) {
  const menu = wrapForm(element.lastElementChild);
  if (!menu?.firstElementChild || element.childElementCount > 3) return false;
  if (menu.checkVisibility({ visibilityProperty: true, opacityProperty: true })) return false;
  return getComputedStyle(menu).position === "absolute" && Boolean(menu.querySelector(CONTROL_SELECTOR));
}

// Yield the selectors of elements whose hovering reveals another: `.menu` for `.menu:hover > ul { display: block }`.
function* findHoverSelectors(rules, outerSelector = "") {
  for (const rule of rules) {
    const selector = rule.selectorText?.replaceAll("&", `:is(${outerSelector})`) ?? outerSelector;
    if (selector.includes(":hover") && REVEALING_PROPERTIES.some((name) => rule.style?.getPropertyValue(name))) {
      const flattened = selector.replace(/:is\(([^(),]*)\)/g, "$1");
      for (const match of flattened.matchAll(/([^,]+?):hover[\s>+~]+[^,\s]/g)) yield match[1];
    }
    const innerRules = rule.styleSheet ? getReadableRules(rule.styleSheet) : rule.cssRules;
    yield* findHoverSelectors(innerRules ?? [], selector);
  }
}

// Return the rules of `sheet`, or none if it belongs to another origin.
function getReadableRules(sheet) {
  try {
    return sheet.cssRules;
  } catch {
    return [];
  }
}

// Return `findHoverSelectors` for `sheet`, cached until its rule count changes.
function getHoverSelectors(sheet) {
  const rules = getReadableRules(sheet);
  if (hoverSelectorCache.get(sheet)?.ruleCount !== rules.length) {
    hoverSelectorCache.set(sheet, { ruleCount: rules.length, selectors: [...findHoverSelectors(rules)] });
  }
  return hoverSelectorCache.get(sheet).selectors;
}

// Return a predicate for elements that match any valid selector of `selectors`.
function createMatcher(selectors) {
  const combined = selectors.filter((selector) => CSS.supports(`selector(:is(${selector}))`)).join();
  return (element) => Boolean(combined) && element.matches(combined);
}

// Return predicates for the elements of `root` that a hover rule or a delegated jQuery handler selects.
function createMatchers(root) {
  const getClickHandlers = (node) => (node && window.jQuery?._data?.(node, "events")?.click) || [];
  const clickSelectors = [window.document, document.body]
    .flatMap(getClickHandlers)
    .map((handler) => handler.selector ?? "");
  return {
    hasHoverRule: createMatcher([...root.styleSheets, ...root.adoptedStyleSheets].flatMap(getHoverSelectors)),
    hasDelegatedClick: createMatcher(clickSelectors.filter((selector) => /^[.#[]/.test(selector))),
  };
}
