// Names for controls without an accessible name: the adjacent text of a field, and the identifier of an icon.

const MAX_ADJACENT_LABEL_LENGTH = 60;
const MAX_LABEL_ANCESTORS = 4;
const MIN_ICON_SIZE = 6;
const MAX_ICON_SIZE = 32;
const CONTENT_SYMBOL = /^"([^\s\p{Co}\p{Cf}"\\]{1,3})"/u; // a private-use character is a glyph of an icon font
const ICON_CLASS = /^(?:fa|bi|mdi|ti|pi|ri|la|ion|(?:[a-z]+-)?[a-z]*icons?)(?:--?|_+)([a-z][\w-]*)$/i;
const ICON_MODIFIER =
  /^(solid|regular|light|brands|fw|lg|sm|xs|md|spin|white|large|small|only|left|right|btn|button|wrapper|container|inline)$/;

const isLabelText = (text) => text.length <= MAX_ADJACENT_LABEL_LENGTH && /\p{L}/u.test(text) && !text.endsWith(".");

// Return the text of the nearest sibling in `direction` that has any. Null if a control comes first, "" if there is none.
function getSiblingText(node, direction) {
  for (let sibling = wrapForm(node[direction]); sibling; sibling = wrapForm(sibling[direction])) {
    if (sibling.nodeType === Node.TEXT_NODE && /[\p{L}\p{N}]/u.test(sibling.data)) return normalizeText(sibling.data);
    if (sibling.nodeType !== Node.ELEMENT_NODE) continue;
    if (sibling.localName === "br" && direction === "nextSibling") return null;
    if (!sibling.checkVisibility()) continue;
    const selector = "input:not([type=hidden]),select,textarea,button";
    if (sibling.matches(selector) || sibling.querySelector(selector) || sibling.control) return null;
    const text = normalizeText(getContentText(sibling));
    if (/[\p{L}\p{N}]/u.test(text)) return text;
  }
  return "";
}

// Return the text of the table cell, dt or sibling that precedes `field`.
function getPrecedingLabel(field) {
  const maxDepth = field.role === "slider" || sliderTracks.has(field) ? 2 * MAX_LABEL_ANCESTORS : MAX_LABEL_ANCESTORS; // a thumb is nested deeply
  let node = field;
  for (let depth = 0; node && node !== document.body && depth < maxDepth; depth++) {
    const text = getSiblingText(node, "previousSibling");
    if (text && isLabelText(text) && !/^h[12]$/.test(wrapForm(node.previousElementSibling)?.localName)) return text;
    if (text === null) break;
    node = getParent(node);
  }
  const cell = field.closest("td,dd");
  const text = cell && getSiblingText(cell, "previousSibling");
  return text && isLabelText(text) ? text : "";
}

// Return a few words just before a field and in the same wrapper, as a label without `for` would be.
function getNearbyText(item, previous) {
  if (previous?.kind !== "text" || !previous.isVisible || Math.abs(item.top - previous.lastRect.bottom) > 40) return "";
  const ownText = previous.owner.textContent.trim();
  const wrapper = findAncestor(
    previous.owner,
    (node) => node.textContent.trim() !== ownText || containsNode(node, item.node),
  );
  const text = normalizeText(previous.text);
  const isLabel = text.length <= 40 && !text.endsWith(".") && /[\p{L}\p{N}]/u.test(text);
  return isLabel && containsNode(wrapper, item.node) ? text : "";
}

// Return the label that a field's position implies. `previous` is the item before it in reading order.
function getAdjacentLabel(item, previous) {
  const cell = item.position?.cell;
  const isToggle = item.role === "checkbox" || item.role === "radio";
  const following = isToggle && getSiblingText(item.node, "nextSibling");
  if (following && following.length <= 2 * MAX_ADJACENT_LABEL_LENGTH) return following;
  if (Number.isInteger(cell?.index)) {
    const isInSameCell = !isToggle && previous?.position?.cell === cell;
    return (isInSameCell && getNearbyText(item, previous)) || cell.header;
  }
  return (!isToggle && getNearbyText(item, previous)) || getPrecedingLabel(item.node);
}

// Return "trash" for `<i class="fa fa-trash">`, `<use href="#icon-trash">` or `<img src="trash.png">`, in or at `element`.
function getIconName(element) {
  const nodes = [...element.querySelectorAll("i,span,svg,use,img")].slice(0, 4);
  for (const node of [...nodes, element]) {
    const symbol = node.localName === "use" && node.href.baseVal.split("#")[1]?.replace(/^icon-/, "");
    const fileName = node.getAttribute("src")?.match(/^(?!data:)(?:[^?]*\/)?([a-z_-]{2,24})\d{0,2}\.\w+(?:\?|$)/i)?.[1];
    const classWords = [...node.classList].map((token) => token.match(ICON_CLASS)?.[1]);
    const identifier =
      node.getAttribute("data-icon") ||
      classWords.find((word) => word && !ICON_MODIFIER.test(word)) ||
      symbol ||
      fileName;
    if (identifier) return splitIdentifier(identifier);
  }
  return "";
}

// Return the text of an image or icon that has no text nodes, or "" for any other element.
function getIconText(element) {
  const tag = element.localName;
  if (tag !== "img" && tag !== "svg" && (element.firstElementChild || element.textContent.trim())) return "";
  const title = element.getAttribute("title") || (tag === "svg" && element.querySelector("title")?.textContent);
  const label = element.getAttribute("aria-label") || element.getAttribute("alt") || title;
  return normalizeText(label || (element.getAttribute("alt") === null && tag !== "img" ? getIconName(element) : ""));
}

// Return text for a symbol or a small graphic that has no label: its CSS content, file name or class names. Else "".
function getGraphicText(element) {
  if (element.firstElementChild && element.localName !== "svg") return "";
  for (const pseudoElement of ["::before", "::after"]) {
    const symbol = getComputedStyle(element, pseudoElement).content.match(CONTENT_SYMBOL)?.[1];
    if (symbol) return symbol;
  }
  const { width, height } = element.getBoundingClientRect();
  const isIconSized = Math.min(width, height) >= MIN_ICON_SIZE && Math.max(width, height) <= MAX_ICON_SIZE;
  if (!isIconSized || element.getAttribute("alt") === "" || !(element.localName === "svg" || isPainted(element)))
    return "";
  return getIconName(element) || splitIdentifier(element.getAttribute("class") ?? "") || "icon";
}

// Return the text of `element` if it is an icon in the table cell `cell`. An unlabelled one counts only without text.
function getCellIconText(element, cell) {
  return (
    getIconText(element) ||
    (cell.textContent.trim() || cell.querySelector(CONTROL_SELECTOR) ? "" : getGraphicText(element))
  );
}
