// The observation of one frame: its items, serialized for snapshot.py.

const MAX_SEGMENT_LENGTH = 200_000; // Python truncates further, after redaction
const MAX_INSPECTED_HOSTS = 50;
const NO_MATCHERS = { hasHoverRule: () => false, hasDelegatedClick: () => false };

const observedLabels = new WeakMap(); // element -> `{ label, isChanging, isOffscreen }` at its last observation

function getBoundingRect(rects) {
  const getEdge = (side, select) => rects.reduce((edge, rect) => select(edge, rect[side]), rects[0][side]);
  return {
    left: getEdge("left", Math.min),
    top: getEdge("top", Math.min),
    right: getEdge("right", Math.max),
    bottom: getEdge("bottom", Math.max),
  };
}

// Return whether the text `item` is in the table row of `previous`, or outside tables on the same line as its end.
function isSameLine(item, previous) {
  if (!previous) return false;
  const row = item.position?.row;
  const previousRow = previous.position?.row;
  if (row && row === previousRow) return true;
  if (row?.columnCount || previousRow?.columnCount) return false;
  const [, middle] = getCentre(item.rects[0]);
  return (
    middle > previous.lastRect.top && middle < previous.lastRect.bottom && item.rects[0].left >= previous.lastRect.left
  );
}

// Give each text item its final text, its bounding `rect`, and whether it `continuesLine` of the previous one.
function finalizeTexts(items) {
  let previous = null;
  for (const item of items) {
    if (item.kind === "frame") previous = null;
    if (item.kind !== "text") continue;
    item.rect = getBoundingRect(item.rects);
    item.text = normalizeText(item.text).slice(0, MAX_SEGMENT_LENGTH);
    item.continuesLine = isSameLine(item, previous);
    if (item.isVisible || !item.position?.row) previous = item;
  }
}

// Name the offscreen fields again, since a deferred field was named without the text that precedes it.
function renameOffscreenFields(items) {
  items.forEach((item, index) => {
    if (item.kind !== "element" || item.distance === null) return;
    const field = getField(item.node);
    if (!FIELD_TAGS.has(field.localName) && !field.isContentEditable) return;
    item.name =
      isolateErrors(() => getName(field, item.role, () => getAdjacentLabel(item, items[index - 1]))) ?? item.name;
  });
}

// Return the items of the viewport in reading order, and if `includesOffscreen` the nearest ones outside it.
function collectItems(includesOffscreen = false) {
  possibleHosts = [];
  if (!document.documentElement) return [];
  isolateErrors(() => updateHosts(document));
  const traversal = new Traversal(includesOffscreen);
  const region = includesOffscreen ? isolateErrors(getPageRegion) : null;
  const matchers = isolateErrors(() => createMatchers(document)) ?? NO_MATCHERS;
  traversal.visitElement(document.documentElement, {
    clip: getViewport(),
    region,
    positionedRegion: region,
    matchers,
    depth: 0,
  });
  traversal.visitDeferred();
  const items = groupByRow(traversal.items);
  finalizeTexts(items);
  renameOffscreenFields(items);
  isolateErrors(() => addDropTargets(items));
  return items;
}

// Return the label by which a later action detects that the page has reused `element` for something else.
const getIdentityLabel = (element) =>
  getDeclaredRole(element) || !element.firstElementChild ? getName(element, "") : "";

// Return `item` as plain data, and register its node for later actions.
function serializeItem(item) {
  const { kind, node, point, isVisible, distance } = item;
  if (kind === "frame") return { kind, key: registerNode(node), distance };
  if (kind === "text") {
    const { cell, row } = item.position ?? {};
    const column = Number.isInteger(cell?.index) ? [cell.header, cell.index, row.columnCount] : undefined;
    return {
      kind,
      point,
      isVisible,
      distance,
      column,
      text: item.text,
      continuesLine: item.continuesLine,
      box: toBox(item.rect).map(Math.round),
    };
  }
  const { role, name, value, state, options, box, context } = item;
  const label = getIdentityLabel(node);
  const previous = observedLabels.get(node);
  observedLabels.set(node, {
    label,
    isChanging: Boolean(previous) && previous.label !== label,
    isOffscreen: distance !== null,
  });
  return {
    kind,
    key: registerNode(node),
    point,
    isVisible,
    distance,
    role,
    name,
    value,
    state,
    options,
    box,
    context: truncateText(context),
  };
}

// Return the main scroller's `[x, y, maxX, maxY]`.
function getScrollPosition() {
  if (!document.documentElement) return [0, 0, 0, 0];
  const scroller = getMainScroller();
  return [
    scroller.scrollLeft,
    scroller.scrollTop,
    scroller.scrollWidth - scroller.clientWidth,
    scroller.scrollHeight - scroller.clientHeight,
  ];
}

// Return this frame's title, serialized items and scroll position. Work that is running by now belongs to no action.
function observeFrame() {
  observedNodes.clear();
  errorCount = 0;
  const items = withHitCache(() => collectItems(true));
  assignContexts(items);
  isolateErrors(() => addAppearanceStates(items));
  items.push(...(isolateErrors(() => getExpiredToasts(items)) ?? []));
  const serializedItems = items.map((item) => isolateErrors(() => serializeItem(item))).filter(Boolean);
  detachRunningWork();
  return {
    title: normalizeText(truncateText(document.title)),
    items: serializedItems,
    scroll: getScrollPosition(),
    hasPossibleHosts: possibleHosts.length > 0,
    errorCount,
    isPdf: isUnreadPdf(),
    hasPdfEmbeds: pdfEmbeds.size > 0,
  };
}

// Return the elements that CDP should check for a closed shadow root. Each is returned at most once.
function takePossibleHosts() {
  for (const element of possibleHosts) inspectedHosts.add(element);
  return possibleHosts.slice(0, MAX_INSPECTED_HOSTS);
}
