// The text that distinguishes an element from others with the same name: its record's title, else its section's.

const MAX_CONTEXT_LENGTH = 60; // Python truncates to this, after redaction
const MAX_RECORD_HEIGHT = 700;
const MAX_RECORD_ITEMS = 40;
const RECORD_SELECTOR = 'li,article,[role="listitem"],[role="article"]';

const getItemNode = (item) => item.node ?? item.owner;
const isTitleText = (text) => /\p{L}{2}/u.test(text) && !/^\S*\d\S*$/.test(text);

// Return a link's destination, since links with one destination are interchangeable, or else the item's node.
function getTargetIdentity({ node }) {
  const href = node.localName === "a" && !hasPressListener(node) && node.getAttribute("href");
  return href && !/^(#$|javascript:)/.test(href) ? href : node;
}

function isRepeated(element) {
  const isAlike = (sibling) =>
    sibling?.localName === element.localName && sibling.classList[0] === element.classList[0];
  return (
    element.matches(RECORD_SELECTOR) ||
    [element.previousElementSibling, element.nextElementSibling].map(wrapForm).some(isAlike)
  );
}

// Map each ancestor of the group's elements to the identity of the one that it contains, or to null for several.
function mapAncestorOwners(group) {
  const owners = new Map();
  for (const item of group) {
    const identity = getTargetIdentity(item);
    for (let node = item.node; node && owners.get(node) !== null; node = getParent(node)) {
      owners.set(node, owners.has(node) && owners.get(node) !== identity ? null : identity);
    }
  }
  return owners;
}

// Return the outermost list item or card that contains `item` and no other element of its group.
function findRecord(item, owners) {
  let record = null;
  for (let node = getParent(item.node); node && owners.get(node) && node !== document.body; node = getParent(node)) {
    if (node.getBoundingClientRect().height > MAX_RECORD_HEIGHT) break;
    if (isRepeated(node)) record = node;
  }
  return record;
}

// Return the one heading of the innermost container that has a heading, `item` and no other element of its group.
function findCardHeading(item, owners) {
  if (item.position?.row) return "";
  for (let node = getParent(item.node); node && owners.get(node) && node !== document.body; node = getParent(node)) {
    if (node.getBoundingClientRect().height > MAX_RECORD_HEIGHT) break;
    const headings = node.querySelectorAll("h1,h2,h3,h4,h5,h6");
    if (headings.length > 1) break;
    if (headings.length) return containsNode(headings[0], item.node) ? "" : normalizeText(getContentText(headings[0]));
  }
  return "";
}

class ContextFinder {
  constructor(items) {
    this.items = items.filter((item) => item.isVisible && item.kind !== "frame");
    this.indexes = new Map(this.items.map((item, index) => [item, index]));
    this.texts = this.items.filter((item) => item.kind === "text" && !item.isCaption);
  }

  // Return the text items in the contiguous run around `item` for which `belongs` is true.
  collectTexts(item, belongs) {
    const index = this.indexes.get(item);
    let start = index;
    let end = index + 1;
    while (start > 0 && index - start < MAX_RECORD_ITEMS && belongs(this.items[start - 1])) start--;
    while (end < this.items.length && end - index < MAX_RECORD_ITEMS && belongs(this.items[end])) end++;
    return this.items.slice(start, end).filter((other) => other.kind === "text" && !other.isCaption);
  }

  getRecordTexts(item, owners) {
    const row = item.position?.row;
    if (row) return this.collectTexts(item, (other) => other.position?.row === row);
    const record = findRecord(item, owners);
    return record ? this.collectTexts(item, (other) => containsNode(record, getItemNode(other))) : [];
  }

  // Return the texts at the height of `item`. A pinned column is a separate subtree, so only geometry gives its rows.
  getAlignedTexts(item, group) {
    const [left, top, , height] = item.box;
    if (!group.some((other) => other !== item && Math.abs(other.box[0] - left) < 2)) return [];
    return this.texts.filter(({ rect }) => rect.top < top + height / 2 && rect.bottom > top + height / 2);
  }

  getSectionName(item) {
    const legend = item.node.closest("fieldset")?.querySelector(":scope > legend");
    if (legend) return normalizeText(getContentText(legend));
    const index = this.indexes.get(item);
    const heading = this.texts.findLast((text) => text.heading && this.indexes.get(text) < index)?.heading;
    return heading && !containsNode(heading, item.node) ? normalizeText(getContentText(heading)) : "";
  }

  getFormName(item) {
    const form = wrapForm(item.node.closest("form"));
    return form ? normalizeText(form.ariaLabel || splitIdentifier(form.getAttribute("name") || form.id)) : "";
  }

  // Return one context for each item of `group`, from the candidate text items that `getTexts` returns for it.
  describeRecords(group, getTexts) {
    const candidates = group.map((item) =>
      getTexts(item).filter(({ text }) => text !== item.name && /[\p{L}\p{N}]/u.test(text)),
    );
    const textSets = candidates.map((texts) => new Set(texts.map(({ text }) => text)));
    const isCommon = (text) => group.length > 1 && textSets.every((texts) => texts.has(text));
    return candidates.map((texts) => {
      const distinct = texts.filter(({ text }) => !isCommon(text));
      const title = distinct.find((text) => text.heading) ?? distinct.find(({ text }) => isTitleText(text));
      const leading = distinct[0];
      if (!title) return leading?.text ?? "";
      const combined = `${leading.text} ${title.text}`;
      return !isTitleText(leading.text) && leading !== title && combined.length <= MAX_CONTEXT_LENGTH
        ? combined
        : title.text;
    });
  }

  assignGroup(group) {
    const owners = mapAncestorOwners(group);
    const sources = [
      () => group.map((item) => findCardHeading(item, owners)),
      () => this.describeRecords(group, (item) => this.getRecordTexts(item, owners)),
      () => this.describeRecords(group, (item) => (item.context ? [] : this.getAlignedTexts(item, group))),
      () => group.map((item) => this.getSectionName(item)),
      () => group.map((item) => this.getFormName(item)),
    ];
    for (const getContexts of sources) {
      if (group.every((item) => item.context)) break;
      const contexts = getContexts();
      if (group.length > 1 && new Set(contexts).size === 1) continue;
      group.forEach((item, index) => (item.context ||= contexts[index]));
    }
    // Within one row, only the column differs.
    for (const sameRow of groupBy(group, (item) => item.position?.row ?? item).values()) {
      const headers = sameRow.map((item) => item.position?.cell?.header ?? "");
      if (new Set(headers).size < 2) continue;
      sameRow.forEach((item, index) => (item.context = [headers[index], item.context].filter(Boolean).join(": ")));
    }
  }
}

// Set `context` on each element of `items` whose name is empty or shared.
function assignContexts(items) {
  const finder = new ContextFinder(items);
  const elements = finder.items.filter((item) => item.kind === "element");
  for (const [name, group] of groupBy(elements, (item) => item.name)) {
    if (!name || new Set(group.map(getTargetIdentity)).size > 1) isolateErrors(() => finder.assignGroup(group));
  }
}
