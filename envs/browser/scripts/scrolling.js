// Scrolling and searching the page and its panels, including lists that render only their visible rows.

const SCROLL_RATIO = 0.8;
const SEARCH_TIMEOUT_MS = 20_000;
const MAX_RENDER_FRAMES = 12;
const WHEEL_END_DELTA = 1e7;
const SCROLL_VECTORS = { up: [0, -1], down: [0, 1], left: [-1, 0], right: [1, 0], top: [0, -1], bottom: [0, 1] };
const MIN_SCROLL_RANGE = 4;
const MIN_WHEEL_LIST_ROWS = 4;

let lastUnselectableMatch = null;

const getScrollRange = (element, isHorizontal) =>
  isHorizontal ? element.scrollWidth - element.clientWidth : element.scrollHeight - element.clientHeight;

// Return whether `element` has a scrollbar along one axis, and content to scroll to.
function hasScrollRange(element, style, isHorizontal) {
  const overflow = isHorizontal ? style.overflowX : style.overflowY;
  return (overflow === "auto" || overflow === "scroll") && getScrollRange(element, isHorizontal) > MIN_SCROLL_RANGE;
}

// Return whether `element` is a panel that scrolls natively, apart from the page itself.
function isScrollContainer(element, style) {
  if (!hasScrollRange(element, style, false) && !hasScrollRange(element, style, true)) return false;
  if (element === document.documentElement || element === document.scrollingElement) return false;
  return element !== document.body || getComputedStyle(document.documentElement).overflow !== "visible";
}

// Return the page's own scroller, or if the page doesn't scroll, the panel at the centre of the viewport.
function getMainScroller() {
  const page = document.scrollingElement ?? document.documentElement;
  if (getScrollRange(page, false) > MIN_SCROLL_RANGE) return page;
  return (
    findAncestor(getElementAt(...getCentre(getViewport())), (node) =>
      isScrollContainer(node, getComputedStyle(node)),
    ) ?? page
  );
}

const hasWheelHandler = (element) => hasListener(element, WHEEL_EVENTS) || Boolean(element.onwheel);
const isRoot = (element) => !element || element === document.body || element === document.documentElement;

// React handles events at its root, and keeps an element's handlers in a property with a random suffix.
const hasReactWheelHandler = (element) =>
  Object.keys(element).some((key) => key.startsWith("__reactProps$") && element[key].onWheel);

// Return whether `element` is a list that moves or renders its rows in a wheel listener.
function isWheelPanel(element, style) {
  if (isRoot(element)) return false;
  const isClipping = style.overflowY === "hidden" || style.overflowY === "clip";
  if (isClipping && getScrollRange(element, false) > MIN_SCROLL_RANGE) {
    const parent = getParent(element);
    const isOnlyChild = !isRoot(parent) && parent.childElementCount === 1;
    return hasWheelHandler(element) || hasReactWheelHandler(element) || (isOnlyChild && hasWheelHandler(parent));
  }
  // A list that renders exactly its visible rows has no overflow.
  if (!hasWheelHandler(element) || element.clientHeight >= getViewportHeight() || element.querySelector("canvas,img"))
    return false;
  const rows = element.childElementCount === 1 ? wrapForm(element.firstElementChild).children : element.children;
  const isRow = (row) =>
    row.localName === rows[0].localName && row.classList[0] === rows[0].classList[0] && row.textContent.trim();
  return rows.length >= MIN_WHEEL_LIST_ROWS && !/auto|scroll/.test(style.overflowY) && [...rows].every(isRow);
}

function canScroll(element, isHorizontal) {
  const style = getComputedStyle(element);
  return (
    (hasScrollRange(element, style, isHorizontal) && isScrollContainer(element, style)) || isWheelPanel(element, style)
  );
}

// Return the scrollable panels of the last observation, largest first.
function getVisiblePanels(isHorizontal) {
  const panels = [...observedNodes.values()].filter(
    (node) => node.isConnected && getVisibleRect(node) && canScroll(node, isHorizontal),
  );
  return panels.sort(
    (first, second) => second.clientWidth * second.clientHeight - first.clientWidth * first.clientHeight,
  );
}

function getContentSignature(panel) {
  const positions = [...panel.querySelectorAll(":scope > *,:scope > * > *")]
    .slice(0, 8)
    .map((node) => wrapForm(node).getBoundingClientRect());
  return stringify([
    panel.scrollLeft,
    panel.scrollTop,
    positions.map(({ left, top }) => [left, top]),
    panel.textContent,
  ]);
}

// Lists render their rows some frames after they move. Returns whether `getSignature()` came to differ from `before`.
async function waitForChange(getSignature, before) {
  for (let frame = 0; frame < MAX_RENDER_FRAMES && getSignature() === before; frame++) await waitForFrame();
  await waitForFrame();
  return getSignature() !== before;
}

// Dispatch a wheel event in `panel`. Returns whether its content moved.
async function dispatchWheel(panel, deltaX, deltaY) {
  const [clientX, clientY] = getCentre(getVisibleRect(panel) || getViewport());
  const hit = getElementAt(clientX, clientY);
  const before = getContentSignature(panel);
  const event = new WheelEvent("wheel", {
    deltaX,
    deltaY,
    clientX,
    clientY,
    bubbles: true,
    cancelable: true,
    composed: true,
  });
  (containsNode(panel, hit) ? hit : panel).dispatchEvent(event);
  return waitForChange(() => getContentSignature(panel), before);
}

// Scroll `panel` by most of its size in `direction`, or to its top or bottom. Returns whether it moved.
async function scrollPanel(panel, direction) {
  const [x, y] = SCROLL_VECTORS[direction];
  const isToEnd = direction === "top" || direction === "bottom";
  const left = x * SCROLL_RATIO * Math.min(panel.clientWidth, getViewportWidth());
  const top = y * SCROLL_RATIO * Math.min(panel.clientHeight, getViewportHeight());
  const isNative =
    panel === document.scrollingElement ||
    panel === document.documentElement ||
    isScrollContainer(panel, getComputedStyle(panel));
  if (!isNative) return dispatchWheel(panel, left, isToEnd ? y * WHEEL_END_DELTA : top);
  const before = [panel.scrollLeft, panel.scrollTop];
  panel.scrollBy({ left, top: isToEnd ? y * panel.scrollHeight : top, behavior: "instant" });
  return panel.scrollLeft !== before[0] || panel.scrollTop !== before[1];
}

// A wheel listener may also sit on an ancestor of the clipping element, or move content that does not overflow.
const isWheelContainer = (node) =>
  hasWheelHandler(node) && node.clientHeight < getViewportHeight() && getComputedStyle(node).overflowY === "hidden";

// Scroll the panel that holds an element, or the page. Returns whether anything moved.
async function scrollByPage(key, direction) {
  const start = key && observedNodes.get(key);
  if (key && !start?.isConnected) throw new ActionError("The element is no longer on the page.");
  const isHorizontal = SCROLL_VECTORS[direction][0] !== 0;
  beginAction();
  const panel = findAncestor(start, (node) => canScroll(node, isHorizontal) || isWheelContainer(node));
  if (panel) return scrollPanel(panel, direction);
  const main = getMainScroller();
  if (await scrollPanel(main, direction)) return true;
  const [largest] = getScrollRange(main, isHorizontal) > MIN_SCROLL_RANGE || key ? [] : getVisiblePanels(isHorizontal);
  return Boolean(largest) && scrollPanel(largest, direction);
}

// Scroll `panel` from its top until `isFound()` is true. A panel whose rows are all in the DOM is not scanned.
async function scanPanel(panel, isFound, deadline) {
  const initialOffset = panel.scrollTop;
  const initialText = panel.textContent;
  const scrollAndRender = async (direction) => {
    const before = panel.textContent;
    const hasMoved = await scrollPanel(panel, direction);
    if (hasMoved) await waitForChange(() => panel.textContent, before);
    return hasMoved;
  };
  await scrollAndRender("bottom");
  const bottomText = panel.textContent;
  await scrollAndRender("top");
  const isVirtual = bottomText !== initialText || panel.textContent !== initialText;
  while (isVirtual && !isFound() && getTime() < deadline && (await scrollAndRender("down")));
  if (isFound()) return true;
  await scrollAndRender("top");
  if (panel === document.scrollingElement || isScrollContainer(panel, getComputedStyle(panel)))
    panel.scrollTo({ top: initialOffset, behavior: "instant" });
  else if (initialOffset) await dispatchWheel(panel, 0, initialOffset);
  return false;
}

// Centre `element`. A wheel-driven panel keeps its own offset, so it has to be moved by its listener.
async function revealElement(element) {
  const panel = findAncestor(element, (node) => isWheelPanel(node, getComputedStyle(node)));
  if (!panel) return element.scrollIntoView({ block: "center", behavior: "instant" });
  await dispatchWheel(
    panel,
    0,
    getCentre(element.getBoundingClientRect())[1] - getCentre(panel.getBoundingClientRect())[1],
  );
}

// Return the element in which `window.find` has matched `text`. In unselectable text, the selection is elsewhere.
function getMatchedElement(text) {
  const selection = getSelection();
  const anchor = wrapForm(
    selection.anchorNode instanceof Element ? selection.anchorNode : selection.anchorNode?.parentElement,
  );
  if (String(selection)) return anchor;
  const expected = normalizeText(text).toLowerCase();
  const hasText = (element) => normalizeText(element.textContent).toLowerCase().includes(expected);
  const findInnermost = (element) => {
    const children = [...element.children].map(wrapForm).filter(hasText);
    if (children.length) return children.flatMap(findInnermost);
    return element.checkVisibility() && element.getBoundingClientRect().width > 1 ? [element] : [];
  };
  const matches = hasText(document.documentElement) ? findInnermost(document.documentElement) : [];
  lastUnselectableMatch = matches[matches.indexOf(lastUnselectableMatch) + 1] ?? matches[0];
  return lastUnselectableMatch ?? anchor;
}

// Bring the next occurrence of `text` into view. Returns whether there is one.
async function findText(text) {
  beginAction();
  const deadline = getTime() + SEARCH_TIMEOUT_MS;
  const selectMatch = () => findInWindow(text, false, false, true);
  let isFound = selectMatch();
  for (const panel of isFound ? [] : new Set([...getVisiblePanels(false), getMainScroller()])) {
    isFound ||= await scanPanel(panel, selectMatch, deadline);
  }
  if (!isFound && getTime() >= deadline)
    throw new ActionError(`"${text}" was not found within ${SEARCH_TIMEOUT_MS / 1000} s of scrolling a long list.`);
  if (!isFound) return false;
  const element = getMatchedElement(text);
  if (element && element.getBoundingClientRect().height < getViewportHeight()) await revealElement(element);
  return true;
}

function findLabelledNode(root, label) {
  const expected = normalizeText(label).toLowerCase();
  const matches = (node) =>
    normalizeText(node.textContent).toLowerCase() === expected && node.checkVisibility() && node.clientWidth > 1;
  return [...root.querySelectorAll('[role="option"],[role="menuitem"],li,div,a')].map(wrapForm).find(matches);
}

// Scroll the option `label` of an open drop-down into view. `keys` are the elements that appeared when it opened.
async function revealOption(keys, label) {
  const nodes = keys.map((key) => observedNodes.get(key)).filter((node) => node?.isConnected);
  const panels = new Set(
    nodes
      .map((start) => findAncestor(start, (node) => canScroll(node, false) || isWheelContainer(node)))
      .filter(Boolean),
  );
  const deadline = getTime() + SEARCH_TIMEOUT_MS;
  beginAction();
  for (const panel of panels) {
    if (!findLabelledNode(panel, label) && !(await scanPanel(panel, () => findLabelledNode(panel, label), deadline)))
      continue;
    await revealElement(findLabelledNode(panel, label) ?? panel);
    return true;
  }
  return false;
}
