// States that only colour or style shows, inferred by comparing a control with its peers: days, chips or tabs.

const PEER_ROLES = new Set(["clickable", "button", "link", "tab", "option"]);
const MIN_PEER_COUNT = 3; // a pair is usually a primary and a secondary command
const MAX_PEER_HEIGHT = 160;
const MIN_COLOUR_DISTANCE = 24; // in RGB space, whose axes run from 0 to 255
const MAX_DIMMED_CONTRAST_RATIO = 0.6; // of the text contrast that most peers have
const MAX_GREY_CHROMA = 40;
const COMMAND_CLASS = /primary|secondary|danger|destructive|success|warning|submit|\bcta\b/i;
const WHITE = [255, 255, 255];

let colourContext = null;

// Return any CSS `colour` as `[red, green, blue, alpha]`, with alpha from 0 to 1.
function parseColour(colour) {
  if (colour.startsWith("rgb")) {
    const [red, green, blue, alpha = 1] = colour.match(/[\d.]+/g).map(Number);
    return [red, green, blue, alpha];
  }
  colourContext ??= new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  colourContext.clearRect(0, 0, 1, 1);
  colourContext.fillStyle = colour;
  colourContext.fillRect(0, 0, 1, 1);
  const [red, green, blue, alpha] = colourContext.getImageData(0, 0, 1, 1).data;
  return [red, green, blue, alpha / 255];
}

// Return the RGB that results from painting the CSS `colour` over `backdrop`.
function blendColour(colour, backdrop) {
  const channels = parseColour(colour);
  return backdrop.map((channel, index) => channel + (channels[index] - channel) * channels[3]);
}

const getColourDistance = (first, second) => Math.hypot(...first.map((channel, index) => channel - second[index]));

// Return the RGB of the background of `element`, blended with those of its ancestors.
function getBackground(element) {
  return element ? blendColour(getComputedStyle(element).backgroundColor, getBackground(getParent(element))) : WHITE;
}

// Return the list item or cell whose only child is `element`, or else `element`.
function getPeerRoot(element) {
  const parent = getParent(element);
  return /^(li|td)$/.test(parent.localName) && parent.childElementCount === 1 ? parent : element;
}

// Return the list, table body or other parent that `element` shares with its peers.
function getPeerContainer(element) {
  const parent = getParent(getPeerRoot(element));
  return parent?.localName === "tr" ? getParent(parent) : parent;
}

// Return the attributes that can style `element` as its peers are not. Hovering and :nth-child rules change none.
function getStyleSignature(element) {
  const nodes = [getPeerRoot(element), element, wrapForm(element.firstElementChild)];
  const isStyling = ({ name }) => /^(class|style|data-(state|status|on))$/.test(name);
  return stringify(
    nodes.map((node) =>
      [...(node?.attributes ?? [])]
        .filter(isStyling)
        .map(({ value }) => value)
        .filter(Boolean),
    ),
  );
}

// Return how much `element` stands out from the RGB `backdrop`: its text `contrast`, and `emphases` in order of priority.
function measureAppearance(element, backdrop) {
  const style = getComputedStyle(element);
  const root = getPeerRoot(element);
  const rootStyle = getComputedStyle(root);
  const background = blendColour(
    style.backgroundColor,
    root === element ? backdrop : blendColour(rootStyle.backgroundColor, backdrop),
  );
  const textColour = blendColour(style.color, background);
  const opacity = style.opacity * (root === element ? 1 : rootStyle.opacity);
  const measureColour = (colour) => getColourDistance(blendColour(colour, backdrop), backdrop);
  // The box that is drawn beside a label is an empty first child or a pseudo-element.
  const child = wrapForm(element.firstElementChild);
  const markerStyle =
    child && !child.textContent.trim() ? getComputedStyle(child) : getComputedStyle(element, "::before");
  const hasImage = [style, rootStyle].some(({ backgroundImage }) => backgroundImage !== "none"); // of unknown colour
  const isGrey = Math.max(...textColour) - Math.min(...textColour) <= MAX_GREY_CHROMA;
  return {
    contrast: opacity * getColourDistance(textColour, background),
    isFaint: (isGrey && !hasImage) || opacity < 1,
    isStruck: style.textDecorationLine.includes("line-through"),
    cursor: style.cursor,
    emphases: [
      getColourDistance(background, backdrop),
      measureColour(markerStyle.backgroundColor),
      parseFloat(style.borderBottomWidth) ? measureColour(style.borderBottomColor) : 0,
      Number(style.fontWeight),
      Math.max(...textColour) - Math.min(...textColour),
    ],
  };
}

// Return the `variants` that the first differing emphasis singles out. With three levels, colours are categories.
function findEmphasizedVariants(variants) {
  for (const index of variants[0].emphases.keys()) {
    const values = variants.map(({ emphases }) => emphases[index]);
    const isLow = (value) => value - Math.min(...values) < MIN_COLOUR_DISTANCE;
    const isHigh = (value) => Math.max(...values) - value < MIN_COLOUR_DISTANCE;
    if (values.every(isLow)) continue;
    if (!values.every((value) => isLow(value) || isHigh(value))) return [];
    return variants.filter(({ emphases }) => !isLow(emphases[index]));
  }
  return [];
}

// Add "disabled", "dimmed" or "selected" to the states of those `peers` whose appearance differs from the others'.
function comparePeers(peers, container) {
  const groups = [...groupBy(peers, (item) => getStyleSignature(item.node)).values()];
  if (groups.length < 2) return;
  const backdrop = getBackground(container);
  const variants = groups.map((items) => {
    const sample = items.find((item) => !item.node.matches(":hover,:focus")) ?? items[0];
    return { items, ...measureAppearance(sample.node, backdrop) };
  });
  // One strong peer among faint ones is a selection, so dimming is relative to the second strongest.
  const contrasts = variants
    .flatMap(({ items, contrast }) => items.map(() => contrast))
    .sort((first, second) => second - first);
  const hasPointer = variants.some(({ cursor }) => cursor === "pointer");
  const isDimmed = (variant) =>
    variant.isStruck || (variant.isFaint && variant.contrast < MAX_DIMMED_CONTRAST_RATIO * contrasts[1]);
  for (const variant of variants.filter(isDimmed)) {
    const state = hasPointer && variant.cursor !== "pointer" ? "disabled" : "dimmed";
    for (const item of variant.items.filter((item) => !isSelected(item))) item.state.push(state);
  }
  const others = variants.filter((variant) => !isDimmed(variant));
  if (others.length < 2 || peers.some(hasDeclaredSelection)) return;
  for (const item of findEmphasizedVariants(others).flatMap(({ items }) => items)) item.state.push("selected");
}

const isSelected = ({ state }) => state.includes("selected") || state.includes("checked");

function hasDeclaredSelection(item) {
  return isSelected(item) || item.node.matches("[aria-selected],[aria-pressed],[aria-checked]");
}

// Return whether `item` may be one of several choices, as opposed to a command or a link within text.
function isChoice(item) {
  if (item.kind !== "element" || !item.isVisible || !PEER_ROLES.has(item.role) || item.state.includes("disabled"))
    return false;
  const { node } = item;
  if (item.box[3] > MAX_PEER_HEIGHT || (node.form && node.type === "submit") || FIELD_TAGS.has(node.localName))
    return false;
  // A link is a choice only if it is drawn as a box.
  if (item.role === "link" && getComputedStyle(node).paddingLeft === "0px") return false;
  return Boolean(node.textContent.trim()) && !COMMAND_CLASS.test(node.getAttribute("class"));
}

// Add the states that only their appearance shows to the element items of `items`.
function addAppearanceStates(items) {
  for (const [container, choices] of groupBy(items.filter(isChoice), (item) => getPeerContainer(item.node))) {
    for (const peers of groupBy(choices, (item) => item.node.localName).values()) {
      if (peers.length >= MIN_PEER_COUNT) isolateErrors(() => comparePeers(peers, container));
    }
  }
}
