// An episode: its filmstrip, and its summary or the selected step. A running episode is followed.

const POLL_INTERVAL_MILLISECONDS = 700;
const SUMMARY_INDEX = -1;

class EpisodePage {
  #episode;
  #filmstrip;
  #heatMap;
  #stepIndex = 0;
  #requestCount = 0;
  #top = createElement("");
  #left = createElement(".column");
  #right = createElement(".column");
  element = createElement("", this.#top, createElement(".columns", this.#left, this.#right));

  static async load(episodeId) {
    return new EpisodePage(await loadView("episode", episodeId));
  }

  constructor(episode) {
    this.title = episode.task;
    this.#setEpisode(episode);
    this.#followRunningEpisode().catch(showError);
  }

  /** Show the step at `stepIndex`. Without one, a failed episode opens on its summary, and others on the first step. */
  async showStep(stepIndex, highlight = null) {
    const episode = this.#episode;
    const requestNumber = ++this.#requestCount;
    const defaultIndex = episode.diagnosis.has_failed ? SUMMARY_INDEX : 0;
    this.#stepIndex = Math.min(stepIndex ?? defaultIndex, episode.frames.length - 1);
    this.#filmstrip.selectStep(this.#stepIndex);
    const isSummary = this.#stepIndex === SUMMARY_INDEX;
    const { left, right } = await (isSummary ? loadSummary(episode) : this.#loadStep(this.#stepIndex, highlight));
    if (requestNumber !== this.#requestCount) return;
    replaceContent(this.#left, left);
    replaceContent(this.#right, right);
  }

  /** Go `offset` steps forwards or back. One step back from the first is the summary. */
  moveBy(offset) {
    const isLeavingFirstStep = offset === -1 && this.#stepIndex <= 0;
    const stepIndex = clampIndex(this.#stepIndex + offset, this.#episode.frames.length);
    this.#openStep(isLeavingFirstStep ? SUMMARY_INDEX : stepIndex);
  }

  #openStep(stepIndex) {
    this.#stepIndex = stepIndex; // a second key press can come before the hashchange event
    location.replace(getEpisodeUrl(this.#episode.id, stepIndex));
  }

  #setEpisode(episode) {
    this.#episode = episode;
    this.#filmstrip = new Filmstrip(episode, (stepIndex) => getEpisodeUrl(episode.id, stepIndex), true);
    this.#heatMap = episode.blocks.length ? new HeatMap(episode, (stepIndex) => this.#openStep(stepIndex)) : null;
    replaceContent(this.#top, createEpisodeHeader(episode), this.#filmstrip.element);
  }

  async #loadStep(stepIndex, highlight) {
    const episode = this.#episode;
    const frame = episode.frames[stepIndex];
    this.#heatMap?.selectStep(stepIndex);
    const [pageCard, step] = await Promise.all([loadPageCard(frame, highlight), frame.action && loadView("step", episode.id, stepIndex)]);
    if (!step) {
      const title = episode.status === "running" ? "Running" : "End";
      const note = createElement("p.soft", "The page that the last step led to.");
      return { left: [pageCard, this.#heatMap?.element], right: createCard(title, note) };
    }
    const whatIf = IS_SERVED ? new WhatIfPanel(episode, stepIndex, step) : null;
    const memoryCard = createMemoryCard(episode, step, (source) => whatIf?.createControl(source));
    return {
      left: [pageCard, this.#heatMap?.element, createPromptCard(step)],
      right: [createActionCard(episode, stepIndex, step), memoryCard, whatIf?.element],
    };
  }

  async #followRunningEpisode() {
    while (IS_SERVED && this.#episode.status === "running") {
      await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MILLISECONDS));
      const latest = await loadView("episode", this.#episode.id);
      if (!this.element.isConnected) return;
      if (latest.step_count === this.#episode.step_count && latest.status === this.#episode.status) continue;
      const wasAtEnd = this.#stepIndex >= this.#episode.step_count - 1;
      const stepIndex = wasAtEnd ? Math.max(0, latest.step_count - 1) : this.#stepIndex;
      this.#setEpisode(latest);
      history.replaceState(null, "", getEpisodeUrl(latest.id, stepIndex));
      await this.showStep(stepIndex);
    }
  }
}
