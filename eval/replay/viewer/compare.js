// Two episodes side by side, opened where they first differ.

/**
 * Return the index of the first step at which two episodes differ, or -1.
 * Sibling tasks differ in every value, so for an episode and its verified run the diagnosis decides.
 */
function findFirstDifference(episodes) {
  for (const [episode, other] of [episodes, episodes.toReversed()]) {
    const { reference, suspects } = episode.diagnosis;
    const suspect = suspects.find(({ findings }) => findings.some((finding) => finding.reference_step_index !== null));
    if (suspect && reference.episode_id === other.id && !reference.is_same_task) return suspect.step_index;
  }
  const [first, second] = episodes.map((episode) => episode.frames);
  const longer = first.length > second.length ? first : second;
  return longer.findIndex((_, index) => first[index]?.action !== second[index]?.action);
}

async function loadComparisonColumn(episode, stepIndex) {
  const frame = episode.frames[stepIndex];
  if (!frame) return createElement("p.empty", "This episode had ended.");
  const [pageCard, step] = await Promise.all([loadPageCard(frame), frame.action && loadView("step", episode.id, stepIndex)]);
  if (!step) return pageCard;
  return [pageCard, createActionCard(episode, stepIndex, step), createMemoryCard(episode, step), createPromptCard(step)];
}

class ComparePage {
  title = "Two episodes";
  #episodes;
  #frameCount;
  #differenceIndex;
  #filmstrips;
  #columns;
  #stepIndex = 0;
  #requestCount = 0;

  static async load(...episodeIds) {
    return new ComparePage(await Promise.all(episodeIds.map((episodeId) => loadView("episode", episodeId))));
  }

  constructor(episodes) {
    this.#episodes = episodes;
    this.#frameCount = Math.max(...episodes.map((episode) => episode.frames.length));
    this.#differenceIndex = findFirstDifference(episodes);
    this.#filmstrips = episodes.map((episode) => new Filmstrip(episode, (stepIndex) => this.#getUrl(stepIndex)));
    this.#columns = episodes.map(() => createElement(".column"));
    const differenceLink = createOptionalLink(`They first differ at step ${this.#differenceIndex + 1}.`, this.#getUrl(this.#differenceIndex));
    this.element = createElement(
      "",
      createElement("p.difference", this.#differenceIndex < 0 ? "They take the same actions." : differenceLink),
      createElement(".halves", episodes.map(createEpisodeHeader), this.#filmstrips.map((strip) => strip.element), this.#columns),
    );
  }

  /** Show the step at `stepIndex` of both episodes, by default their first difference. */
  async showStep(stepIndex) {
    const requestNumber = ++this.#requestCount;
    this.#stepIndex = clampIndex(stepIndex ?? this.#differenceIndex, this.#frameCount);
    const contents = await Promise.all(this.#episodes.map((episode) => loadComparisonColumn(episode, this.#stepIndex)));
    if (requestNumber !== this.#requestCount) return;
    for (const [side, content] of contents.entries()) {
      this.#filmstrips[side].selectStep(this.#stepIndex);
      replaceContent(this.#columns[side], content);
    }
  }

  moveBy(offset) {
    this.#stepIndex = clampIndex(this.#stepIndex + offset, this.#frameCount);
    location.replace(this.#getUrl(this.#stepIndex));
  }

  #getUrl(stepIndex) {
    const episodeIds = this.#episodes.map((episode) => episode.id);
    return getComparisonUrl(episodeIds, stepIndex);
  }
}
