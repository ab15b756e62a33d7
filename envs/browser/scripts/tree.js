// The flat tree of the page, through shadow roots and slots, with geometry and hit testing.
// The files of this directory share one closure, installed in every frame before the page's own scripts run.

// Pages overwrite globals such as these.
const {
  CSS,
  Element,
  Event,
  HTMLFormElement,
  Map,
  Node,
  NodeFilter,
  Promise,
  Proxy,
  Range,
  Reflect,
  Set,
  ShadowRoot,
  WeakSet,
} = window;
const getSelection = window.getSelection.bind(window);
const findInWindow = window.find.bind(window);
const getViewportWidth = Object.getOwnPropertyDescriptor(window, "innerWidth").get.bind(window);
const getViewportHeight = Object.getOwnPropertyDescriptor(window, "innerHeight").get.bind(window);
const groupBy = Map.groupBy;
const stringify = JSON.stringify;
const nativeAddEventListener = EventTarget.prototype.addEventListener;
const addWindowListener = nativeAddEventListener.bind(window);

// Its message reaches the policy as the observation's error.
class ActionError extends Error {}

// Named fields shadow any property of their form, and named forms and images any property of the document.
// So these scripts access forms and the document only through proxies that read from the prototype.
const proxies = new WeakMap();
const proxyTargets = new WeakMap();

function readFromPrototype(target, name) {
  const value = Reflect.get(Reflect.getPrototypeOf(target), name, target);
  return typeof value === "function" ? value.bind(target) : value;
}

// Return the real node of a proxy from `wrapForm`, or any other `node` unchanged.
const unwrapForm = (node) => proxyTargets.get(node) ?? node;

// Return the one proxy of a form, or any other `node` unchanged.
function wrapForm(node) {
  if (!(node instanceof HTMLFormElement)) return node;
  const form = unwrapForm(node);
  if (!proxies.has(form)) {
    proxies.set(form, new Proxy(form, { get: readFromPrototype }));
    proxyTargets.set(proxies.get(form), form);
  }
  return proxies.get(form);
}

// A same-origin pop-up or frame keeps its window, and so this closure, when its initial blank document is replaced.
const document = new Proxy({}, { get: (_, name) => readFromPrototype(window.document, name) });
const getRoot = (node) => (node.getRootNode() === window.document ? document : node.getRootNode());
const getNativeStyle = window.getComputedStyle.bind(window);
const getComputedStyle = (element, pseudoElement) => getNativeStyle(unwrapForm(element), pseudoElement);

let errorCount = 0; // exceptions isolated since the observation began

// Return the result of `operation`, or undefined if it throws, so that one element can't fail the whole observation.
function isolateErrors(operation) {
  try {
    return operation();
  } catch {
    errorCount++;
  }
}

const closedRoots = new WeakMap();
const nativeAttachShadow = Element.prototype.attachShadow;
Element.prototype.attachShadow = function (options) {
  const root = nativeAttachShadow.call(this, options);
  closedRoots.set(this, root);
  return root;
};

const getShadowRoot = (element) => element.shadowRoot ?? closedRoots.get(element);

// Return `text` with each run of whitespace as one space, and none at either end.
const normalizeText = (text) =>
  String(text ?? "")
    .replace(/\s+/g, " ")
    .trim();

// Return the child nodes of `element` in the flat tree.
function getChildren(element) {
  const assigned = element.localName === "slot" ? element.assignedNodes?.() : null;
  if (assigned?.length) return assigned.map(wrapForm);
  const children = [];
  const container = getShadowRoot(element) ?? element;
  for (let child = wrapForm(container.firstChild); child; child = wrapForm(child.nextSibling)) children.push(child);
  return children;
}

// Return the parent element of `node` in the flat tree, or null.
function getParent(node) {
  const parent = wrapForm(node.parentNode);
  if (parent instanceof ShadowRoot) return parent.host;
  if (!(parent instanceof Element)) return null;
  const slots = getShadowRoot(parent)?.querySelectorAll("slot");
  if (!slots) return parent;
  return [...slots].find((slot) => slot.assignedNodes().includes(unwrapForm(node))) ?? parent;
}

// Return the nearest of `node` and its ancestors that satisfies `predicate`, or null.
function findAncestor(node, predicate) {
  while (node && !predicate(node)) node = getParent(node);
  return node;
}

const containsNode = (outer, inner) => Boolean(findAncestor(inner, (node) => node === outer));

// Return the innermost element that `selectElement(root)` gives, from the document down through shadow roots.
function selectThroughShadowRoots(selectElement) {
  let element = wrapForm(selectElement(document));
  while (element && getShadowRoot(element)) {
    const inner = wrapForm(selectElement(getShadowRoot(element)));
    if (!inner || inner === element) break;
    element = inner;
  }
  return element;
}

let hitCache = null; // pixel -> element, while `withHitCache` runs

function getElementAt(x, y) {
  const key = `${Math.round(x)},${Math.round(y)}`;
  const element = hitCache?.get(key) ?? selectThroughShadowRoots((root) => root.elementFromPoint(x, y));
  hitCache?.set(key, element);
  return element;
}

// Return the result of `operation`, during which each pixel is hit-tested once. It must not change the layout.
function withHitCache(operation) {
  hitCache = new Map();
  try {
    return operation();
  } finally {
    hitCache = null;
  }
}

const getFocusedElement = () => selectThroughShadowRoots((root) => root.activeElement);

const getViewport = () => ({ left: 0, top: 0, right: getViewportWidth(), bottom: getViewportHeight() });
const toBox = (rect) => [rect.left, rect.top, rect.right - rect.left, rect.bottom - rect.top];
const getCentre = (rect) => [(rect.left + rect.right) / 2, (rect.top + rect.bottom) / 2];

// Return the intersection of two rectangles. Null if a side is at most 1 pixel, as for screen-reader-only text.
function intersectRects(first, second) {
  const left = Math.max(first.left, second.left);
  const right = Math.min(first.right, second.right);
  const top = Math.max(first.top, second.top);
  const bottom = Math.min(first.bottom, second.bottom);
  return right - left > 1 && bottom - top > 1 ? { left, top, right, bottom } : null;
}

// Return the part of the box of `node` that is in the viewport, or a falsy value if it is outside or hidden.
function getVisibleRect(node) {
  const element = wrapForm(node);
  return (
    element?.checkVisibility({ visibilityProperty: true }) &&
    intersectRects(element.getBoundingClientRect(), getViewport())
  );
}

const documentToken = crypto.getRandomValues(new Uint32Array(2)).join("-");
const nodeKeys = new WeakMap();
const observedNodes = new Map(); // key -> node, for the last observation only
let nodeCount = 0;

// Return the key by which Python refers to `node`, and retain the node until the next observation.
function registerNode(node) {
  if (!nodeKeys.has(node)) nodeKeys.set(node, `${documentToken}-${++nodeCount}`);
  observedNodes.set(nodeKeys.get(node), node);
  return nodeKeys.get(node);
}
