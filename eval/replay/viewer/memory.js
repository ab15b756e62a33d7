// What memory offered at a step, why each source was admitted or left out, and what the policy was given.

const INITIAL_SOURCE_COUNT = 6;
const KIND_LABELS = { block: "latent block", text: "text", screenshot: "screenshot" };

function formatSourceName(episode, source) {
  if (source.episode_id !== episode.id) return `earlier: ${source.task ?? `episode ${source.episode_id}`}`;
  const { first_step, last_step } = source;
  return first_step === last_step ? `step ${first_step + 1}` : `steps ${first_step + 1}–${last_step + 1}`;
}

/** Return the URL of the source's best evidence, or else of its first step, or null. */
function getSourceUrl(source) {
  const location = source.evidence[0]?.location;
  if (location) return getLocationUrl(location);
  return source.is_linked ? getEpisodeUrl(source.episode_id, source.first_step) : null;
}

function createEvidenceLine({ step_index, parts: [before, word, after], attention_share, location }) {
  const origin = step_index < 0 ? "task" : `step ${step_index + 1}`;
  return createElement(
    ".evidence",
    createOptionalLink(origin, location && getLocationUrl(location)),
    createElement(
      "span",
      before,
      word && createElement("mark", word),
      after,
      attention_share !== null && createElement("span.soft.share", `${formatPercent(attention_share)} of attention`),
    ),
  );
}

function createImageFigure(path, caption) {
  const url = getImageUrl(path);
  const image = createElement("img", { loading: "lazy", alt: caption, src: url });
  const button = createElement("button", image, { ariaLabel: `Enlarge: ${caption}`, onclick: () => enlargeImage(url, caption) });
  return createElement("figure", button, createElement("figcaption.soft", caption));
}

function createImagePair({ stored, restored, is_thumbnail }) {
  return createElement(".images", createImageFigure(stored, is_thumbnail ? "Thumbnail" : "Stored"), createImageFigure(restored, "Restored"));
}

/** Return one source. `extra` goes at the end of its heading. */
function createSourceEntry(episode, source, extra) {
  const name = formatSourceName(episode, source);
  const link = createOptionalLink(name, getSourceUrl(source));
  link.classList.add("clip");
  link.title = name;
  const scoreLabel = source.kind === "block" ? "gate score" : "match";
  return createElement(
    source.is_admitted ? ".source.admitted" : ".source",
    createElement(".heading", createBadge(KIND_LABELS[source.kind], source.role === "working" ? "live" : "violet"), link, extra),
    createElement(
      ".verdict",
      createElement("b", source.is_admitted ? "Admitted" : "Left out"),
      createMeter(source.score, source.is_admitted),
      createElement("span.number", `${scoreLabel} ${source.score.toFixed(2)}`),
    ),
    createElement(".soft.small.reason", source.reason),
    source.evidence.slice(0, source.is_admitted ? undefined : 1).map(createEvidenceLine),
    source.images && createImagePair(source.images),
    source.omits_images && createElement(".soft.small", "To include its screenshot, export that episode too."),
  );
}

/** Return the entries of `sources`, with a button for the long tail. `createExtra` returns a source's control. */
function createSourceList(episode, sources, createExtra = () => null) {
  const createEntry = (source) => createSourceEntry(episode, source, createExtra(source));
  const visibleCount = Math.max(INITIAL_SOURCE_COUNT, sources.filter((source) => source.is_admitted).length);
  const hiddenSources = sources.slice(visibleCount);
  const moreButton = createElement("button.more", `Show ${hiddenSources.length} more`);
  moreButton.onclick = () => moreButton.replaceWith(...hiddenSources.map(createEntry));
  return [sources.slice(0, visibleCount).map(createEntry), hiddenSources.length > 0 && moreButton];
}

function createRecalledText(lines) {
  if (!lines.length) return null;
  return [createElement("h3", "Text that the policy was given"), createElement("pre.recalled-text", lines.join("\n"))];
}

function describeEmptyMemory(episode, step) {
  if (episode.memory === "none") return "This episode ran without memory.";
  return step.decider === "workflow" ? "A workflow step recalls nothing." : "Nothing was recalled.";
}

function createMemoryCard(episode, step, createControl) {
  const isEmpty = !step.sources.length && !step.facts.length && !step.recalled_lines.length;
  return createCard(
    ["Memory", step.memory_tokens > 0 && createElement("span", `${formatCount(step.memory_tokens, "token")} in the prompts`)],
    isEmpty && createElement("p.soft", describeEmptyMemory(episode, step)),
    step.facts.map((fact) => createElement(".claim", createBadge("your fact"), fact)),
    createRecalledText(step.recalled_lines),
    createSourceList(episode, step.sources, createControl),
  );
}
