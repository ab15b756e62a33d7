// Building elements and formatting values. A string only ever becomes a text node.

const OUTCOME_TONES = {
  verified: "good",
  "judged success": "good",
  failed: "bad",
  "judged failure": "bad",
  error: "warn",
  "needs approval": "warn",
  running: "live",
};

/**
 * Return an element. `selector` is a tag with classes, as in "span.soft", and the default tag is div.
 * In `content`, a plain object holds properties, arrays are flattened, and null, undefined, false and "" are skipped.
 */
function createElement(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  for (const item of content.flat(Infinity)) {
    if (item?.constructor === Object) {
      const { style, ...properties } = item;
      Object.assign(element.style, style);
      Object.assign(element, properties);
    } else if (![null, undefined, false, ""].includes(item)) {
      element.append(item);
    }
  }
  return element;
}

/** Replace the children of `element` with `content`, which is as for createElement. */
function replaceContent(element, ...content) {
  element.replaceChildren(...createElement("", ...content).childNodes);
}

function createBadge(text, tone = OUTCOME_TONES[text] ?? "") {
  return createElement(`span.badge.${tone}`, text);
}

function createCard(title, ...content) {
  return createElement("section.card", createElement("h2", title), content);
}

/** Return a bar that is filled to `share`, from 0 to 1. */
function createMeter(share, isHighlighted) {
  const bar = createElement(isHighlighted ? "span.on" : "span", { style: { width: `${100 * share}%` } });
  return createElement("span.meter", bar);
}

/** Return a link to `url`, or plain text if `url` is null. */
function createOptionalLink(text, url) {
  return url ? createElement("a", text, { href: url }) : createElement("span", text);
}

function formatPercent(share) {
  if (share >= 0.9995) return "100%";
  return share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Return an ISO time in the user's locale. An imported episode has the year 1970. */
function formatTime(time) {
  if (time.startsWith("1970")) return "imported";
  return new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

function clampIndex(index, length) {
  return Math.max(0, Math.min(index, length - 1));
}
