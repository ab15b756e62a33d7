// Sliders without a native input: ARIA sliders, and styled sliders, which are recognized by their geometry.

const MIN_THUMB_SIZE = 6;
const MAX_THUMB_SIZE = 48;
const MIN_TRACK_LENGTH = 80;
const MAX_THUMB_OFFSET = 6; // from the centre line of the track
const MAX_READOUT_LENGTH = 80;
const MAX_READOUT_DEPTH = 3;
const THUMB_CLASS = /thumb|handle|knob|slider/i;
const NON_SLIDER_CLASS = /scroll|switch|toggle|resiz|carousel/i;
const DISPLAYED_NUMBER = /(?:(?<![\w.])-)?\d+(?:,\d{3})*(?:\.\d+)?/g;

const sliderTracks = new WeakMap(); // the thumb of a styled slider -> its track
const sliderCalibrations = new WeakMap(); // thumb -> `{ index, range }`, measured by dragging it

function isTrackOf(track, thumbRect) {
  const rect = track.getBoundingClientRect();
  const isVertical = rect.height > rect.width;
  const axis = isVertical ? 0 : 1;
  const isCentred = Math.abs(getCentre(rect)[axis] - getCentre(thumbRect)[axis]) <= MAX_THUMB_OFFSET;
  if (
    !isCentred ||
    Math.max(rect.width, rect.height) < MIN_TRACK_LENGTH ||
    Math.min(rect.width, rect.height) > MAX_THUMB_SIZE
  )
    return false;
  if (NON_SLIDER_CLASS.test(track.getAttribute("class")) || /\p{L}{4}/u.test(track.textContent)) return false;
  return !track.querySelector('input:not([type="hidden"]),select,textarea,button,[role="slider"]');
}

// Return whether `element` is the thumb of a styled slider. If so, record its track in `sliderTracks`.
function detectStyledSlider(element, rect, style) {
  if (Math.min(rect.width, rect.height) < MIN_THUMB_SIZE || Math.max(rect.width, rect.height) > MAX_THUMB_SIZE)
    return false;
  if (style.position !== "absolute" && style.position !== "relative") return false;
  const className = element.getAttribute("class") ?? "";
  const parent = getParent(element);
  const isOperable =
    hasPressListener(element) ||
    hasPressListener(parent) ||
    element.tabIndex >= 0 ||
    /grab|pointer|resize/.test(style.cursor);
  const isPositionedByScript = /(^|[\s;])(left|bottom|top|transform|translate):/.test(element.getAttribute("style"));
  const hasDragListener =
    hasListener(element, ["pointerdown", "mousedown"]) || element.onpointerdown || element.onmousedown;
  const isThumb = THUMB_CLASS.test(className)
    ? isOperable
    : hasDragListener || (isPositionedByScript && /grab|resize/.test(style.cursor));
  if (!isThumb || NON_SLIDER_CLASS.test(className)) return false;
  const track = [parent, getParent(parent)].find((candidate) => candidate && isTrackOf(candidate, rect));
  if (track) sliderTracks.set(element, track);
  return Boolean(track);
}

// Return the numbers in the short texts and fields nearest to `track`, in reading order.
function getNumbersNear(track) {
  const getText = (node) => {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    if (node.nodeType !== Node.ELEMENT_NODE || UNREAD_TAGS.has(node.localName) || !node.checkVisibility()) return "";
    return node.localName === "input" ? getValue(node) : getChildren(node).map(getText).join(" ");
  };
  let node = track;
  for (let depth = 0; depth < MAX_READOUT_DEPTH && node && node !== document.body; depth++) {
    const siblings = getChildren(getParent(node)).filter(
      (sibling) => sibling.nodeType === Node.ELEMENT_NODE || sibling.textContent.trim(),
    );
    const index = siblings.indexOf(node);
    const texts = siblings.slice(Math.max(index - 2, 0), index + 3).map((sibling) => normalizeText(getText(sibling)));
    const matches = texts
      .filter((text) => text.length <= MAX_READOUT_LENGTH)
      .join(" ")
      .match(DISPLAYED_NUMBER);
    if (matches) return matches.map((match) => Number(match.replaceAll(",", "")));
    node = getParent(node);
  }
  return [];
}

// Return the points at which the centre of `thumb` is at the low and the high end of `track`.
function getTrackEnds(thumb, track, isVertical) {
  const rect = track.getBoundingClientRect();
  const [x, y] = getCentre(thumb.getBoundingClientRect());
  return isVertical ? { start: [x, rect.bottom], end: [x, rect.top] } : { start: [rect.left, y], end: [rect.right, y] };
}

// Return the styled slider's `value`, its `range` or null, the `numbers` near it, and the ends of its track.
// The value is the number that the page displays for it, or without one its position as a percentage.
function readStyledSlider(thumb) {
  const track = sliderTracks.get(thumb);
  const isVertical = track.offsetHeight > track.offsetWidth;
  const ends = getTrackEnds(thumb, track, isVertical);
  const axis = isVertical ? 1 : 0;
  const fraction =
    (getCentre(thumb.getBoundingClientRect())[axis] - ends.start[axis]) / (ends.end[axis] - ends.start[axis]);
  const numbers = getNumbersNear(track);
  const calibration = sliderCalibrations.get(thumb);
  const createResult = (value, range) => ({ value, range, numbers, ...ends });
  if (calibration && calibration.index < numbers.length)
    return createResult(numbers[calibration.index], calibration.range);
  if (!numbers.length) return createResult(Math.round(100 * fraction), [0, 100]);
  const thumbs = [...getParent(thumb).children].filter(
    (sibling) => sibling.classList[0] === thumb.classList[0] && sibling.localName === thumb.localName,
  );
  if (thumbs.length === numbers.length) return createResult(numbers[thumbs.indexOf(thumb)], null);
  // A readout between two end labels agrees with the thumb's position.
  const [low, middle, high] = numbers.toSorted((first, second) => first - second);
  if (numbers.length === 3 && Math.abs((middle - low) / (high - low) - fraction) < 0.1)
    return createResult(middle, [low, high]);
  return createResult(numbers[0], null);
}

// Record that the number at `index` near a styled slider is its value, and that it runs through `range`.
function calibrateSlider(key, index, range) {
  sliderCalibrations.set(observedNodes.get(key), { index, range });
}

// Return a slider's `value`, `range` and track ends. `numbers` is null for an ARIA slider.
async function readSlider(key) {
  await waitForFrame();
  const slider = observedNodes.get(key);
  if (sliderTracks.has(slider)) return readStyledSlider(slider);
  const thumbRect = slider.getBoundingClientRect();
  const isVertical = slider.ariaOrientation === "vertical";
  const isTrack = (node) => {
    const rect = node.getBoundingClientRect();
    const length = isVertical ? rect.height : rect.width;
    return length > 3 * Math.min(thumbRect.width, thumbRect.height) && intersectRects(rect, getViewport());
  };
  return {
    value: Number(slider.ariaValueNow) || 0,
    range: [Number(slider.ariaValueMin) || 0, Number(slider.ariaValueMax ?? 100) || 0],
    numbers: null,
    ...getTrackEnds(slider, findAncestor(slider, isTrack) ?? slider, isVertical),
  };
}
