// An episode's summary: the verdict and its reasons, the suspect steps, and the writes.

function createStepLink(episode, stepIndex) {
  return createElement("a.step-link", `Step ${stepIndex + 1}`, { href: getEpisodeUrl(episode.id, stepIndex) });
}

/** Return the step of the verified run that a finding refers to, with its action if this page has it. */
function createReferenceStep(reference, stepIndex) {
  const link = createOptionalLink(`Verified run, step ${stepIndex + 1}`, getEpisodeUrl(reference.episode_id, stepIndex));
  const action = reference.actions[stepIndex];
  return createElement(".small", link, action && [": ", createElement("code", action)]);
}

function createFindingList(episode, suspect) {
  const { reference } = episode.diagnosis;
  const items = suspect.findings.map(({ reason, reference_step_index }) =>
    createElement("li", reason, reference_step_index !== null && createReferenceStep(reference, reference_step_index)),
  );
  return createElement("ul.findings", items);
}

function createVerdictCard({ has_failed, ending, verdict, rejection }) {
  const reasons = rejection.map((reason) => createElement("li", reason));
  return createCard(
    has_failed ? "Why it failed" : "Outcome",
    createElement("p", [ending, verdict].filter(Boolean).join(" ")),
    reasons.length > 0 && createElement("ul.rejection", reasons),
  );
}

function createReferenceNote(episode) {
  const { reference } = episode.diagnosis;
  if (!reference) return createElement("p.soft", "There is no verified run of this or a similar task to compare with.");
  const comparisonUrl = hasEpisode(reference.episode_id) && getComparisonUrl([episode.id, reference.episode_id]);
  const relation = reference.is_same_task ? "the same task" : "a similar task";
  return createElement(
    "p.soft.reference",
    "Compared with ",
    createOptionalLink("a verified run", getEpisodeUrl(reference.episode_id, 0)),
    ` of ${relation}`,
    reference.task && !reference.is_same_task ? [": ", createElement("q", reference.task), " "] : ". ",
    comparisonUrl && createElement("a", "Side by side", { href: comparisonUrl }),
  );
}

function createSuspectsCard(episode) {
  const { suspects } = episode.diagnosis;
  if (!suspects.length && !episode.diagnosis.has_failed) return null;
  const entries = suspects.map((suspect) =>
    createElement(
      ".suspect-entry",
      createElement(".claim", createStepLink(episode, suspect.step_index), createElement("code", suspect.action)),
      createFindingList(episode, suspect),
    ),
  );
  return createCard(
    ["Suspect steps", suspects.length > 1 && createElement("span", "most likely first")],
    entries.length ? createElement(".suspects", entries) : createElement("p.soft", "No step is suspect."),
    createReferenceNote(episode),
  );
}

function createWritesCard(episode) {
  const entries = episode.diagnosis.writes.map(({ step_index, write }) => createWriteEntry(write, createStepLink(episode, step_index)));
  return createCard("Writes", entries.length ? entries : createElement("p.soft", "No writes were recorded."));
}

/** Return the content of the summary's `left` and `right` columns. Its screenshot is the first suspect's. */
async function loadSummary(episode) {
  const [suspect] = episode.diagnosis.suspects;
  const frame = suspect ? episode.frames[suspect.step_index] : episode.frames.at(-1);
  const pageCard = frame && (await loadPageCard(frame));
  const caption = suspect ? `The page at step ${suspect.step_index + 1}, the first suspect` : "The last page";
  pageCard?.append(createElement(".caption.soft", caption));
  return {
    left: pageCard,
    right: [createVerdictCard(episode.diagnosis), createSuspectsCard(episode), createWritesCard(episode)],
  };
}
