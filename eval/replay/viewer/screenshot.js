// A recorded page: its screenshot, with boxes for the action's target and for a highlighted source.

const MAX_SCREENSHOT_HEIGHT_VH = 62;
const MAX_SCREENSHOT_ZOOM = 2;
const THUMBNAIL_ASPECT_RATIO = 16 / 9;

/** Return an overlay for `box`, [x, y, width, height] in the pixels of a page of `pageSize`. */
function createOverlay(className, box, [pageWidth, pageHeight]) {
  const [left, top, width, height] = box.map((value, index) => `${(100 * value) / (index % 2 ? pageHeight : pageWidth)}%`);
  return createElement(`span.${className}`, { style: { left, top, width, height } });
}

function getPageSize(frame, image) {
  return frame.size ?? [image.naturalWidth, image.naturalHeight];
}

/** Show the image at `url` at its full size, until the next click or Escape. */
function enlargeImage(url, description) {
  const dialog = document.getElementById("enlarged");
  const closeButton = createElement("button", "Close");
  replaceContent(dialog, createElement(".tools", createElement("span", description), closeButton), createElement("img", { src: url, alt: description }));
  dialog.onclick = () => dialog.close();
  dialog.showModal();
}

function createThumbnail(frame) {
  const wrapper = createElement(".screenshot");
  if (!frame.image) return wrapper;
  const image = createElement("img", { loading: "lazy", alt: "", src: getImageUrl(frame.image) });
  image.onload = () => {
    const [width, height] = getPageSize(frame, image);
    wrapper.style.width = `${Math.min(100, (100 * width) / height / THUMBNAIL_ASPECT_RATIO)}%`;
    if (frame.target) wrapper.append(createOverlay("target", frame.target, [width, height]));
  };
  wrapper.append(image);
  return wrapper;
}

/** Return the screenshot of `frame` once it has loaded, so that the page's height is final. */
async function loadScreenshot(frame, highlightBox) {
  const placeholder = createElement(".screenshot.missing", "No screenshot");
  if (!frame.image) return placeholder;
  const image = createElement("img", { alt: "The page at this step", src: getImageUrl(frame.image), title: "Enlarge" });
  image.onclick = () => enlargeImage(image.src, frame.title);
  const hasLoaded = await new Promise((resolve) => {
    image.onload = () => resolve(true);
    image.onerror = () => resolve(false);
  });
  if (!hasLoaded) return placeholder;
  const [width, height] = getPageSize(frame, image);
  const maxWidth = `min(${MAX_SCREENSHOT_ZOOM * width}px, ${(MAX_SCREENSHOT_HEIGHT_VH * width) / height}vh)`;
  return createElement(
    ".screenshot",
    { style: { maxWidth } },
    image,
    frame.target && createOverlay("target", frame.target, [width, height]),
    highlightBox && createOverlay("highlight", highlightBox, [width, height]),
  );
}

function createHighlightNote({ text, box }) {
  const position = box ? "is boxed in yellow." : "was on this page, outside the screenshot.";
  return createElement(".highlight-note", "The source ", createElement("mark", text), ` ${position}`);
}

/** Return the card with the title, URL and screenshot of `frame`. `highlight` is a source's `{text, box}`. */
async function loadPageCard(frame, highlight = null) {
  return createElement(
    "section.card.flush.page",
    createElement(".address", createElement("b.clip", frame.title), createElement("span.soft.clip", frame.url, { title: frame.url })),
    highlight && createHighlightNote(highlight),
    createElement(".stage", await loadScreenshot(frame, highlight?.box)),
  );
}
