// Scroll regions: the areas outside the viewport whose content scrolling can reveal.
// A region is a rectangle in viewport coordinates, with the `port` (scrollport) through which it is seen.

const OFFSCREEN_VIEWPORTS = 4;
const MAX_OFFSCREEN_ELEMENTS = 200; // as in observation.py, which applies the exact limits
const MAX_OFFSCREEN_CHARACTERS = 8000;
const MIN_PANEL_HEIGHT_RATIO = 0.4;
const MODAL_PROBES = [
  [0.5, 0.5],
  [0.25, 0.3],
  [0.75, 0.7],
  [0.03, 0.5],
  [0.97, 0.5],
];

function createRegion(scroller, port) {
  const maxDistance = OFFSCREEN_VIEWPORTS * getViewportHeight();
  const range = scroller.scrollHeight - scroller.clientHeight;
  const above = scroller.scrollTop < 0 ? range + scroller.scrollTop : scroller.scrollTop; // negative in column-reverse
  const top = port.top - Math.min(above, maxDistance);
  const bottom = port.bottom + Math.min(range - above, maxDistance);
  return { left: port.left, right: port.right, top, bottom, port };
}

function isPageCovered() {
  if (document.querySelector("dialog:modal")) return true;
  if ([...document.querySelectorAll('[aria-modal="true"]')].some(getVisibleRect)) return true;
  const isFixed = (node) => getComputedStyle(node).position === "fixed";
  return MODAL_PROBES.every(([x, y]) =>
    findAncestor(getElementAt(x * getViewportWidth(), y * getViewportHeight()), isFixed),
  );
}

function getPageRegion() {
  const scroller = document.scrollingElement ?? document.documentElement;
  const rootOverflow = getComputedStyle(document.documentElement).overflowY;
  const overflow =
    rootOverflow === "visible" && document.body ? getComputedStyle(document.body).overflowY : rootOverflow;
  const isScrollable = overflow !== "hidden" && overflow !== "clip" && scroller.scrollHeight > scroller.clientHeight;
  return isScrollable && !isPageCovered() ? createRegion(scroller, getViewport()) : null;
}

// Return the region that contains an element's own box, given its parent's traversal context.
function getOuterRegion(element, style, parent) {
  if (style.position === "fixed" || element.inert || style.clipPath === "inset(50%)") return null;
  if (style.position !== "absolute") return parent.region;
  return style.clip === "auto" ? parent.positionedRegion : null;
}

// Return the region that contains the children of an element that clips its overflow.
function getClippedRegion(element, rect, style, outer) {
  const port = intersectRects(rect, getViewport());
  const isPanel =
    port &&
    rect.height >= MIN_PANEL_HEIGHT_RATIO * getViewportHeight() &&
    element.scrollHeight > element.clientHeight + 4 &&
    isScrollContainer(element, style) &&
    style.overflowY !== "hidden";
  if (isPanel && findPointOn(element, containsNode)) {
    const region = createRegion(element, rect);
    return { ...region, left: port.left, right: port.right, port };
  }
  const part = outer && intersectRects(outer, rect);
  return part && { ...part, port: outer.port };
}

// Return the vertical distance of `rect` from the scrollport. Null if it is in the scrollport or outside `region`.
function getOffscreenDistance(rect, region) {
  if (!region || !intersectRects(rect, region)) return null;
  const distance = Math.max(rect.top - region.port.bottom, region.port.top - rect.bottom);
  return distance >= -1 ? Math.max(distance, 0) : null;
}
