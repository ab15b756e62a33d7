// Deciding a step again. It needs the model, so only the served viewer offers it.

const WHAT_IF_ALTERNATIVE_COUNT = 2;

function isSameSource(first, second) {
  const overlaps = first.first_step <= second.last_step && second.first_step <= first.last_step;
  return first.episode_id === second.episode_id && first.kind === second.kind && overlaps;
}

class WhatIfPanel {
  #episode;
  #stepIndex;
  #recordedSources;
  #checkboxes = [];
  #excludedSources = new Map(); // by the key of getSwitchKey
  #settingsVersion = 0;
  #result = createElement(".what-if-result", { ariaLive: "polite" });
  #button = createElement("button.primary", "Decide again", { onclick: () => this.#decideAgain() });
  #modeSelect;

  constructor(episode, stepIndex, step) {
    this.#episode = episode;
    this.#stepIndex = stepIndex;
    this.#recordedSources = step.sources.filter((source) => source.is_admitted);
    const options = DATA.modes.map((mode) => createElement("option", mode, { selected: mode === episode.memory }));
    this.#modeSelect = createElement("select", { ariaLabel: "Memory mode", onchange: () => this.#clearResult() }, options);
    const hint = this.#recordedSources.length ? "Untick a source above, or choose a memory mode" : "Choose a memory mode";
    const tools = createElement(".tools", createElement("span.soft", hint), this.#modeSelect, this.#button);
    this.element = createCard("What if", tools, this.#result);
  }

  /** Return the checkbox that removes the evidence of `source`, or null if the policy did not get it. */
  createControl(source) {
    if (!source.is_admitted) return null;
    const checkbox = createElement("input", { type: "checkbox", checked: true, value: this.#getSwitchKey(source) });
    checkbox.onchange = () => this.#setExcluded(source, !checkbox.checked);
    this.#checkboxes.push(checkbox);
    return createElement("label.soft.small", { title: "Untick, then decide again" }, checkbox, "Use");
  }

  /** Sources with the same key are removed together: those of one step, or of one earlier episode. */
  #getSwitchKey(source) {
    return source.episode_id === this.#episode.id ? `step ${source.first_step}` : `episode ${source.episode_id}`;
  }

  #setExcluded(source, isExcluded) {
    const key = this.#getSwitchKey(source);
    if (isExcluded) this.#excludedSources.set(key, source);
    else this.#excludedSources.delete(key);
    for (const checkbox of this.#checkboxes) checkbox.checked = !this.#excludedSources.has(checkbox.value);
    this.#clearResult();
  }

  #clearResult() {
    this.#settingsVersion += 1;
    this.#result.replaceChildren();
  }

  async #decideAgain() {
    const settingsVersion = this.#settingsVersion;
    const without = [...this.#excludedSources.values()].map((source) => [source.episode_id, source.first_step]);
    const request = { episode: this.#episode.id, step: this.#stepIndex, memory: this.#modeSelect.value, without };
    this.#button.disabled = true;
    replaceContent(this.#result, createElement("p.soft", "Deciding. The first time, the model has to load."));
    let content;
    try {
      content = this.#createResult(await fetchJson("whatif", { method: "POST", body: JSON.stringify(request) }));
    } catch (error) {
      content = createElement("p.problem", error.message);
    }
    this.#button.disabled = false;
    if (settingsVersion === this.#settingsVersion) replaceContent(this.#result, content);
  }

  #describeSettings() {
    const names = [...this.#excludedSources.values()].map((source) => formatSourceName(this.#episode, source));
    return `With memory ${this.#modeSelect.value}${names.length ? `, without ${names.join(", ")}` : ""}:`;
  }

  #createResult(result) {
    const isNew = (source) => !this.#recordedSources.some((recorded) => isSameSource(recorded, source));
    const badge = result.has_changed ? createBadge("differs", "warn") : createBadge("same action");
    let memoryNote = "Memory gave it no source.";
    if (result.sources.length) memoryNote = "Memory gave it these sources.";
    if (result.sources.some(isNew)) memoryNote += " Those marked new were not used in the recorded step.";
    return [
      createElement("p.soft", this.#describeSettings()),
      createElement(".claim", createElement("code.action", result.action), badge),
      !result.is_same_policy && createElement("p.soft", "This is not the policy that was recorded. Start the viewer with --policy to use that."),
      createProbabilityList(result.action, result.probability, result.alternatives.slice(0, WHAT_IF_ALTERNATIVE_COUNT)),
      createElement("p.soft", memoryNote),
      createRecalledText(result.recalled_lines),
      createSourceList(this.#episode, result.sources, (source) => isNew(source) && createBadge("new", "warn")),
    ];
  }
}
