// Drop targets that have no listener of their own, because the page finds them by geometry when a drag ends.

const DROP_TARGET_SELECTOR =
  '[aria-dropeffect],[data-rbd-droppable-id],[data-rfd-droppable-id],[class*="droppable" i],[class*="dropzone" i],[class*="drop-zone" i],[class*="drop-target" i]';
const MAX_COLUMN_DEPTH = 3;
const MAX_DRAG_SOURCES = 50;

const isDragSource = (item) =>
  item.role === "draggable" || (item.role === "clickable" && getComputedStyle(item.node).touchAction === "none");

// Return the container of a card and its siblings of the same kind: the columns of a board, or the lists of a sorter.
function findColumns(card, sources) {
  const cardHeight = card.getBoundingClientRect().height;
  let node = getParent(card);
  for (let depth = 0; node && node !== document.body && depth < MAX_COLUMN_DEPTH; depth++, node = getParent(node)) {
    const rect = node.getBoundingClientRect();
    if (rect.height < cardHeight + 8 || TABLE_PARTS.includes(node.localName) || node.localName === "td") continue;
    const isColumn = (sibling) => {
      if (sibling === node || sibling.localName !== node.localName || sibling.classList[0] !== node.classList[0])
        return false;
      const other = sibling.getBoundingClientRect();
      if (Math.abs(other.width - rect.width) > 0.2 * rect.width || other.height < 16) return false;
      const isEmpty =
        !sources.some((source) => containsNode(sibling, source)) && !sibling.querySelector("input,select,textarea");
      return Math.abs(other.top - rect.top) < 8 || (isEmpty && Boolean(node.classList[0]) && depth === 0);
    };
    const siblings = [...getParent(node).children].map(wrapForm).filter(isColumn);
    if (siblings.length) return [node, ...siblings];
  }
  return [];
}

// Insert an item for each drop target in view into `items`, if the page has anything to drag.
function addDropTargets(items) {
  const elements = items.filter((item) => item.kind === "element" && item.isVisible);
  const sources = elements
    .filter((item) => item.distance === null && isDragSource(item))
    .map((item) => item.node)
    .slice(0, MAX_DRAG_SOURCES);
  if (!sources.length) return;
  const listed = new Set(elements.map((item) => item.node));
  const declared = [...document.querySelectorAll(DROP_TARGET_SELECTOR)].map(wrapForm);
  for (const node of new Set([...sources.flatMap((source) => findColumns(source, sources)), ...declared])) {
    const rect = !listed.has(node) && getVisibleRect(node);
    const point = rect && findPointOn(node, containsNode);
    if (!point) continue;
    const name = normalizeText(node.ariaLabel || getFirstText(node)) || getName(node, "dropzone");
    const isFollowing = (item) =>
      node.compareDocumentPosition(unwrapForm(getItemNode(item))) & Node.DOCUMENT_POSITION_FOLLOWING;
    const index = items.findIndex((item) => getItemNode(item) === node || isFollowing(item));
    const item = createPlainItem(node, "dropzone", name, point, rect);
    items.splice(index < 0 ? items.length : index, 0, item);
  }
}

// Return the point at which to release a drag on the element `key`. The dragged element covers its target, so there is no hit test.
function getDropPoint(key) {
  const target = observedNodes.get(key);
  if (!target?.isConnected) throw new ActionError("The drop target is no longer on the page.");
  if (!getVisibleRect(target) || observedLabels.get(target).isOffscreen)
    target.scrollIntoView({ block: "center", behavior: "instant" });
  const rect = getVisibleRect(target);
  if (!rect) throw new ActionError("The drop target is no longer visible.");
  return getCentre(rect);
}
