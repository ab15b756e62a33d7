// One step's action: who chose it, where its values came from, what it wrote, and what else was considered.

const PHASE_COLOR_COUNT = 3;
const ORIGIN_LABELS = {
  task: "occurs in the task",
  "earlier task": "occurs in an earlier task",
  fact: "occurs in a fact that you stated",
  page: "occurs on a page",
};
const WRITE_BADGES = { requested: ["sent", "live"], approved: ["approved by you", "good"], refused: ["refused", "warn"] };
const DECIDER_NOTES = {
  fallback: ["fallback", "The fallback policy chose this action in place of the local one."],
  script: ["rerun", "A rerun repeated this action. No model was asked."],
  person: ["demonstration", "A person took this action."],
  workflow: ["workflow", "No model was asked."],
};

let isPromptOpen = false;

/** Return the bars for `action` and for its `alternatives`, each [text, probability]. */
function createProbabilityList(action, probability, alternatives) {
  if (probability === null) return null;
  const rows = [[action, probability], ...alternatives].map(([text, value], index) =>
    createElement(
      ".probability",
      createElement(index ? "code.clip.soft" : "code.clip", text, { title: text }),
      createMeter(value, index === 0),
      createElement("span.number", formatPercent(value)),
    ),
  );
  return createElement("", createElement("h3", alternatives.length ? "Probability, and the alternatives" : "Probability"), rows);
}

function createPhaseTimes(secondsByPhase) {
  const phases = Object.entries(secondsByPhase).map(([name, seconds], index) => ({
    name,
    milliseconds: Math.round(1000 * seconds),
    className: `phase${index % PHASE_COLOR_COUNT}`,
  }));
  if (!phases.length) return null;
  const bars = phases.map((phase) => createElement(`span.${phase.className}`, { style: { flexGrow: phase.milliseconds } }));
  const labels = phases.map((phase) =>
    createElement("span.soft", createElement(`i.${phase.className}`), `${phase.name} ${phase.milliseconds.toLocaleString("en")} ms`),
  );
  return createElement(".times", createElement(".phases", bars), labels);
}

/** A value that has a source can still be the wrong one, so its origin is stated and not endorsed. */
function createClaimLine(episode, { text, origin, location }) {
  let source = createBadge("no source", "warn");
  if (location) {
    const episodeName = location.episode_id === episode.id ? "" : " of an earlier episode";
    source = createOptionalLink(`seen at step ${location.step_index + 1}${episodeName}`, getLocationUrl(location));
  } else if (origin) {
    source = createElement("span.soft", ORIGIN_LABELS[origin]);
  }
  return createElement(".claim", createElement("code", text), source);
}

function createDeciderLine({ decider, workflow_id, is_workflow_linked }) {
  if (!Object.hasOwn(DECIDER_NOTES, decider)) return null;
  const [label, note] = DECIDER_NOTES[decider];
  const url = is_workflow_linked ? getEpisodeUrl(workflow_id, 0) : null;
  const origin = workflow_id && [" It follows ", createOptionalLink(`episode ${workflow_id}`, url), "."];
  return createElement("p.soft", createBadge(label, decider === "fallback" ? "live" : "violet"), ` ${note}`, origin);
}

/** Return a write's verdict, request and changed fields. `stepLink` goes before them. */
function createWriteEntry(write, stepLink = null) {
  const [label, tone] = WRITE_BADGES[write.verdict];
  const kind = write.kind === "unknown" ? "write" : write.kind;
  const request = [write.method, write.url, write.status && `→ ${write.status}`].filter(Boolean).join(" ");
  const changes = write.fields.map((change) =>
    createElement(
      ".change",
      createElement("span.soft", `${change.name}: `),
      change.old && [createElement("del", change.old), " → "],
      createElement("code", change.new || "(empty)"),
    ),
  );
  return createElement(
    ".write",
    createElement(".claim", stepLink, createElement("b", kind), write.control && createElement("span.soft", `by ${write.control}`), createBadge(label, tone)),
    createElement(".soft.clip.small", request, { title: request }),
    changes,
    write.verdict !== "requested" && createElement(".soft", write.reason),
  );
}

function createActionCard(episode, stepIndex, step) {
  const frame = episode.frames[stepIndex];
  const suspect = findSuspect(episode, stepIndex);
  const card = createCard(
    ["Action", createElement("span", `step ${stepIndex + 1} of ${episode.step_count}`)],
    createElement("code.action", frame.action),
    frame.error && createElement("p.problem", frame.error),
    suspect && createElement(".suspect-note", createElement("b", "Suspect step"), createFindingList(episode, suspect)),
    createDeciderLine(step),
    step.requested_screenshot && createElement("p.soft", "The policy asked to see the screenshot before it decided."),
    step.claims.map((claim) => createClaimLine(episode, claim)),
    step.writes.map((write) => createWriteEntry(write)),
    step.result && [createElement("h3", "Result"), createElement("pre.reply", step.result)],
    step.reply && [createElement("h3", "Reply"), createElement("pre.reply", step.reply)],
    createProbabilityList(frame.action, frame.probability, step.alternatives),
    createPhaseTimes(step.seconds),
  );
  card.classList.add("action-card");
  return card;
}

function createPromptMessage({ role, parts }) {
  const content = parts.map((part) => (part.slot ? createElement("span.slot", part.slot) : part));
  return [createElement(".role", role), createElement("pre", content)];
}

function createPromptCard(step) {
  if (!step.prompt.length) return null;
  return createElement(
    "details.card",
    { open: isPromptOpen, ontoggle: (event) => (isPromptOpen = event.target.open) },
    createElement("summary", "Prompt"),
    step.lacks_recalled_text && createElement("p.soft", "This step was recorded without the text that memory added."),
    step.prompt.map(createPromptMessage),
  );
}
