// Mapping the coordinates of an embedded frame to those of its parent.

const frameRegions = new WeakMap(); // iframe element -> the scroll region that contained it at the last observation

// Return the origin `{ x, y }` of the content of `frame` in this viewport, and its `scale`.
function getFrameTransform(frame) {
  const rect = frame.getBoundingClientRect();
  const style = getComputedStyle(frame);
  const scale = rect.width / frame.offsetWidth;
  const x = rect.left + (frame.clientLeft + parseFloat(style.paddingLeft)) * scale;
  const y = rect.top + (frame.clientTop + parseFloat(style.paddingTop)) * scale;
  return { x, y, scale };
}

const transformPoint = ([x, y], transform) => [transform.x + x * transform.scale, transform.y + y * transform.scale];

// Return a frame's transform, and for each of its `points` (or null) whether it `isExposed` and its offscreen `distance`.
function locateFrame(key, points) {
  const frame = observedNodes.get(key);
  const transform = getFrameTransform(frame);
  const locatePoint = (point) => {
    if (!point) return { isExposed: false, distance: null };
    const [x, y] = transformPoint(point, transform);
    const isExposed = getElementAt(x, y) === frame;
    const rect = { left: x - 1, right: x + 1, top: y - 1, bottom: y + 1 };
    return { isExposed, distance: isExposed ? null : getOffscreenDistance(rect, frameRegions.get(frame)) };
  };
  return {
    ...transform,
    distance: getOffscreenDistance(frame.getBoundingClientRect(), frameRegions.get(frame)),
    points: points.map(locatePoint),
  };
}

// Return a frame's `point` in this viewport, after scrolling to it if needed. Throws if the frame is covered there.
async function exposeFramePoint(key, point) {
  const frame = observedNodes.get(key);
  if (!frame?.isConnected) throw new ActionError("The element's frame is no longer on the page.");
  const getPoint = () => transformPoint(point, getFrameTransform(frame));
  if (locateFrame(key, [point]).points[0].distance !== null) {
    beginAction();
    frame.scrollIntoView({ block: "center", behavior: "instant" });
    const scroller = findAncestor(frame, (node) => canScroll(node, false)) ?? document.scrollingElement;
    if (getElementAt(...getPoint()) !== frame)
      scroller.scrollBy({ top: getPoint()[1] - getViewportHeight() / 2, behavior: "instant" });
    // The browser routes input to a cross-site frame by the position at which it was last drawn.
    for (let count = 0; count < 3; count++) await waitForFrame();
  }
  if (getElementAt(...getPoint()) !== frame) throw new ActionError("The element's frame is covered.");
  return getPoint();
}
