// Whether text is visible and an element is reachable, decided by hit testing.

// Positions within a rectangle, as fractions of its width and height.
const PROBE_POSITIONS = [
  [0.5, 0.5],
  [0.15, 0.5],
  [0.85, 0.5],
  [0.5, 0.15],
  [0.5, 0.85],
  [0.08, 0.08],
  [0.92, 0.92],
  [0.92, 0.08],
  [0.08, 0.92],
];
const OPAQUE_TAGS = new Set(["img", "video", "canvas", "iframe", "dialog"]);
const MIN_BISECTED_TEXT_LENGTH = 200;

const innerTargets = new WeakMap(); // a control that only wraps an equally named one -> that inner control
const areaImages = new WeakMap(); // an image map's area -> its image

// Return whether a press on `hit` goes to `element`, and not to another control inside it or above it.
function receivesPress(element, hit) {
  const inner = innerTargets.get(element);
  const receiver = findAncestor(
    hit,
    (node) => node === element || node === inner || getDeclaredRole(node) || node.control === element,
  );
  if (!receiver) return false;
  return receiver === element || receiver === inner || receiver.control === element || receiver === element.control;
}

// Return the bounding rectangle of an image map's `area` in the viewport.
function getAreaRect(area) {
  const image = areaImages.get(area);
  const rect = image.getBoundingClientRect();
  const scale = rect.width / image.offsetWidth; // CSS zoom and transforms
  const coordinates = area.coords.split(/[\s,]+/).map((coordinate) => Number(coordinate) * scale);
  const [x, y, radius] = coordinates;
  const vertices = area.shape.startsWith("circ") ? [x - radius, y - radius, x + radius, y + radius] : coordinates;
  if (vertices.length < 4) return rect;
  const xs = vertices.filter((_, index) => index % 2 === 0);
  const ys = vertices.filter((_, index) => index % 2 === 1);
  return {
    left: rect.left + Math.min(...xs),
    top: rect.top + Math.min(...ys),
    right: rect.left + Math.max(...xs),
    bottom: rect.top + Math.max(...ys),
  };
}

// Yield the rectangles in which `node` may be hit. An inline link around floated content has only its children's.
function* getHitRects(node) {
  yield* areaImages.has(node) ? [getAreaRect(node)] : [...node.getClientRects()].slice(0, 4);
  for (const child of [...(node.children ?? [])].slice(0, 2)) yield wrapForm(child).getBoundingClientRect();
}

// Return a point `[x, y]` of `element` in the viewport at which `acceptsHit(element, hit)` is true, or null.
function findPointOn(element, acceptsHit = receivesPress) {
  for (const rect of getHitRects(innerTargets.get(element) ?? element)) {
    const part = intersectRects(rect, getViewport());
    if (!part) continue;
    for (const [xFraction, yFraction] of PROBE_POSITIONS) {
      const x = part.left + (part.right - part.left) * xFraction;
      const y = part.top + (part.bottom - part.top) * yFraction;
      if (acceptsHit(element, getElementAt(x, y))) return [x, y];
    }
  }
  return null;
}

// Return whether `element` paints over what is behind it.
function isPainted(element) {
  const style = getComputedStyle(element);
  const hasBackground = !/^rgba\(.*, 0\)$/.test(style.backgroundColor) || style.backgroundImage !== "none";
  return style.opacity !== "0" && (hasBackground || OPAQUE_TAGS.has(element.localName));
}

// Return whether the text of `owner` is neither clipped nor painted over at `[x, y]`.
function isTextVisible(owner, style, [x, y]) {
  if (getElementAt(x, y) === owner) return true;
  const stack = getRoot(owner).elementsFromPoint(x, y).map(wrapForm);
  const depth = stack.findIndex((node) =>
    style.pointerEvents === "none" ? containsNode(node, owner) : node === owner,
  );
  return depth >= 0 && !stack.slice(0, depth).some(isPainted);
}

const getClippedRects = (range, clip) =>
  [...range.getClientRects()].map((rect) => intersectRects(rect, clip)).filter(Boolean);

// Return the first offset in the text `node` whose rectangle satisfies `predicate`, by bisection.
function findTextOffset(node, nodeRect, predicate) {
  const range = new Range();
  let low = 0;
  let high = node.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    range.setStart(node, middle);
    range.setEnd(node, Math.min(middle + 4, node.length));
    if (predicate(range.getClientRects()[0] ?? nodeRect)) high = middle;
    else low = middle + 1;
  }
  return low;
}

function createTextRange(node, start, end) {
  const range = new Range();
  range.setStart(node, start);
  range.setEnd(node, Math.max(start, end));
  return range;
}

// Return the part of a text node's range that lies within `clip`, or null. `nodeRect` is the range's bounding rectangle.
function getRangeWithin(nodeRange, nodeRect, clip) {
  const node = nodeRange.startContainer;
  if (!intersectRects(nodeRect, clip)) return null;
  if (node.length < MIN_BISECTED_TEXT_LENGTH || (nodeRect.top >= clip.top && nodeRect.bottom <= clip.bottom))
    return nodeRange;
  const start = findTextOffset(node, nodeRect, (rect) => rect.bottom > clip.top);
  const end = findTextOffset(node, nodeRect, (rect) => rect.top >= clip.bottom);
  return createTextRange(node, start, end);
}

// Return the set of elements with a descendant in view, such as a footer that declares a fixed bar.
function findAncestorsOfVisible() {
  const ancestors = new Set();
  const viewport = getViewport();
  const addAncestors = (start) => {
    for (let node = start; node && !ancestors.has(node); node = getParent(node)) ancestors.add(node);
  };
  for (const node of document.querySelectorAll(`${CONTROL_SELECTOR},iframe`)) {
    const control = wrapForm(node);
    if (intersectRects(control.getBoundingClientRect(), viewport)) addAncestors(control);
  }
  for (const x of [0.03, 0.2, 0.5, 0.8, 0.97]) {
    for (const y of [0.02, 0.07, 0.3, 0.5, 0.7, 0.93, 0.98])
      addAncestors(getElementAt(x * viewport.right, y * viewport.bottom));
  }
  return ancestors;
}
