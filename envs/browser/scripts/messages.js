// Transient messages: toasts that disappear before the observation, and the browser's validation bubble.

const TOAST_SELECTOR =
  '[role="alert"],[role="status"],[aria-live],[class*="toast" i],[id*="toast" i],[class*="snackbar" i],[class*="notif" i]';
const MAX_TOAST_LENGTH = 300;
const MAX_TOAST_CANDIDATES = 30;

const toasts = new Map(); // element -> its last `{ text, rect }` while the last action settled
let observedToastTexts = new Set(); // in view at the last observation
let observedText = ""; // of the whole last observation
let areToastsReported = false;
let changedElements = [];
const mutationObserver = new MutationObserver(recordMutations);
const rejectedFields = new WeakSet();

addWindowListener("invalid", (event) => rejectedFields.add(event.target), true);
addWindowListener("input", (event) => rejectedFields.delete(event.target), true);

// The browser focuses the first field that blocks a submission, and shows its message outside the DOM.
const getValidationMessage = (field) =>
  rejectedFields.has(field) && field === getFocusedElement() ? field.validationMessage : "";

function recordMutations(mutations) {
  for (const { type, target, addedNodes } of mutations.slice(-MAX_TOAST_CANDIDATES)) {
    const nodes = type === "childList" ? [...addedNodes].slice(-MAX_TOAST_CANDIDATES) : [target];
    changedElements.push(...nodes.map((node) => (node instanceof Element ? node : node.parentElement)));
  }
  changedElements = [...new Set(changedElements)].slice(-MAX_TOAST_CANDIDATES);
}

// Record the elements that change from now until the next observation.
function startRecordingMutations() {
  changedElements = [];
  mutationObserver.observe(window.document, {
    subtree: true,
    childList: true,
    attributeFilter: ["class", "style", "hidden"],
  });
}

// Return whether the last observation had the first text or any line of `element`.
function isTextObserved(element) {
  const lines = (element.innerText ?? "").slice(0, MAX_TOAST_LENGTH).split("\n").map(normalizeText);
  return (
    observedText.includes(normalizeText(getFirstText(element))) ||
    lines.some((line) => line.length > 1 && observedText.includes(line))
  );
}

// Return the fixed elements in which the action has shown new text. A toast may have no role or class.
function findFloatingMessages() {
  const isFixed = (node) => getComputedStyle(node).position === "fixed";
  const connected = [...changedElements, document.body?.lastElementChild]
    .map(wrapForm)
    .filter((element) => element?.isConnected);
  const containers = new Set(connected.map((element) => findAncestor(element, isFixed)).filter(Boolean));
  return [...containers].filter(
    (container) => container.querySelectorAll(CONTROL_SELECTOR).length <= 1 && !isTextObserved(container),
  );
}

// Return a rectangle in the viewport for the toast `element` if it is being animated in or out, else null.
function getAnimatedToastRect(element) {
  const isAnimated = (node) => node.getAnimations().some((animation) => animation.playState === "running");
  if (!element.checkVisibility() || !findAncestor(element, isAnimated)) return null;
  const { width, height } = element.getBoundingClientRect();
  return intersectRects({ left: 0, top: 0, right: width, bottom: height }, getViewport());
}

// Return the toasts in view. `includesAnimated` adds those in motion, which a slow machine may never draw in view.
function findVisibleToasts(includesAnimated = false) {
  const visible = [];
  const declared = [...document.querySelectorAll(TOAST_SELECTOR)].slice(-MAX_TOAST_CANDIDATES).map(wrapForm);
  for (const element of [...declared, ...findFloatingMessages()]) {
    const visibleRect = element.checkVisibility({ opacityProperty: true }) && getVisibleRect(element);
    const rect = visibleRect || (includesAnimated && getAnimatedToastRect(element));
    if (!rect || element.textContent.length > 4 * MAX_TOAST_LENGTH) continue;
    const text = normalizeText(element.innerText);
    if (text && text.length <= MAX_TOAST_LENGTH && !BUSY_TEXT.test(text)) visible.push({ element, text, rect });
  }
  return visible;
}

// Record the toasts that have appeared since the last observation. Called on each frame while an action settles.
function recordToasts() {
  if (areToastsReported) toasts.clear();
  areToastsReported = false;
  for (const { element, text, rect } of findVisibleToasts(true)) {
    if (!observedToastTexts.has(text)) toasts.set(element, { text, rect });
  }
}

// Return text items for the toasts that the last action showed and that are no longer among `observedItems`.
function getExpiredToasts(observedItems) {
  const candidates = findVisibleToasts();
  mutationObserver.disconnect();
  observedText = observedItems.map((item) => (item.isVisible && item.text) || "").join(" ");
  // A toast's container stays in view while the toast slides out of it.
  const visible = candidates.filter(({ element }) => isTextObserved(element));
  observedToastTexts = new Set(visible.map(({ text }) => text));
  areToastsReported = true;
  const reportedTexts = [...observedToastTexts];
  const items = [];
  for (const [element, { text, rect }] of toasts) {
    if (visible.some((toast) => toast.element === element) || reportedTexts.some((reported) => reported.includes(text)))
      continue;
    reportedTexts.push(text);
    items.push({
      kind: "text",
      text,
      rect,
      point: getCentre(rect),
      isVisible: true,
      distance: null,
      continuesLine: false,
    });
  }
  return items;
}
