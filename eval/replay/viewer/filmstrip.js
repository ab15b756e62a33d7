// An episode's header, and its filmstrip: a thumbnail for each step, marked as the legend explains.

const TAG_LABELS = {
  suspect: "suspect",
  failed: "action failed",
  refused: "write refused",
  approved: "write approved by you",
  sent: "write sent",
  unsourced: "value with no source",
  workflow: "workflow step",
  fallback: "fallback policy",
  recalled: "memory used",
};

function createEpisodeHeader(episode) {
  const details = [
    episode.status.replace("_", " "),
    formatCount(episode.step_count, "step"),
    `memory ${episode.memory}`,
    episode.policy.split("@")[0],
    formatTime(episode.started),
    episode.id,
  ];
  const answerLabel = { gave_up: "Gave up ", answered: "Answer " }[episode.status];
  return createElement(
    ".header",
    createElement("h1", createBadge(episode.diagnosis.outcome), episode.task),
    createElement("p.soft", details.filter(Boolean).join(" · ")),
    episode.answer && createElement("p.answer", createElement("span.soft", answerLabel), episode.answer),
  );
}

function findSuspect(episode, stepIndex) {
  return episode.diagnosis.suspects.find((suspect) => suspect.step_index === stepIndex);
}

function listTags(episode, stepIndex) {
  const { tags } = episode.frames[stepIndex];
  return findSuspect(episode, stepIndex) ? ["suspect", ...tags] : tags;
}

function createTagMarker(tag) {
  return createElement(`i.tag.${tag}`, { title: TAG_LABELS[tag] });
}

function createFrameLink(episode, stepIndex, url) {
  const frame = episode.frames[stepIndex];
  const tags = listTags(episode, stepIndex);
  const lastLabel = episode.status === "running" ? "Now" : "End";
  return createElement(
    "a.frame",
    { href: url, title: [frame.action ?? lastLabel, ...tags.map((tag) => TAG_LABELS[tag])].join("\n") },
    createElement(".thumbnail", createThumbnail(frame)),
    createElement(".tags", tags.map(createTagMarker)),
    createElement("span.clip", frame.action && createElement("b", `${stepIndex + 1} `), frame.action ?? lastLabel),
  );
}

/** Return the legend for the tags that occur in `episode`. */
function createLegend(episode) {
  const usedTags = new Set(episode.frames.flatMap((_, index) => listTags(episode, index)));
  const tags = Object.keys(TAG_LABELS).filter((tag) => usedTags.has(tag));
  const entries = tags.map((tag) => createElement("span", createTagMarker(tag), TAG_LABELS[tag]));
  return createElement(".legend.soft", createElement("span", createElement("i.target-key"), "the action's target"), entries);
}

class Filmstrip {
  #strip;
  #frameLinks;
  #summaryLink;

  /** `getUrl` returns the URL for a step's index. With `hasSummary`, the first tile is the index -1. */
  constructor(episode, getUrl, hasSummary = false) {
    this.#frameLinks = episode.frames.map((_, index) => createFrameLink(episode, index, getUrl(index)));
    this.#summaryLink = hasSummary ? createElement("a.frame.summary", "Summary", { href: getUrl(-1) }) : null;
    this.#strip = createElement("nav.film", { ariaLabel: "Steps" }, this.#summaryLink, this.#frameLinks);
    this.element = createElement("", this.#strip, createLegend(episode));
  }

  /** Mark the tile at `stepIndex` as the current one, and centre it. */
  selectStep(stepIndex) {
    this.#strip.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const link = stepIndex < 0 ? this.#summaryLink : this.#frameLinks[stepIndex];
    if (!link) return;
    link.setAttribute("aria-current", "step");
    this.#strip.scrollLeft = link.offsetLeft - (this.#strip.clientWidth - link.clientWidth) / 2;
  }
}
