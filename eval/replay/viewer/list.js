// The list of episodes, with search and filters. Rows are built as they are scrolled to.

const ROWS_PER_BATCH = 100;
const MAX_ROW_TASK_CHARACTERS = 300;
const FILTER_KEYS = ["site", "outcome", "run"];

function matchesFilters(episode, state) {
  const { id, task, task_id, site, answer } = episode;
  episode.searchText ??= [id, task, task_id, site, answer].join(" ").toLowerCase();
  const words = state.text.toLowerCase().split(/\s+/);
  const hasValues = FILTER_KEYS.every((key) => !state[key] || episode[key] === state[key]);
  return hasValues && words.every((word) => episode.searchText.includes(word));
}

function createListHeader() {
  const columns = { tick: "", outcome: "Outcome", task: "Task", site: "Site", run: "Run", steps: "Steps", started: "Started" };
  const cells = Object.entries(columns).map(([key, title]) => createElement(`th.${key}`, title));
  return createElement("thead", createElement("tr", cells));
}

class ListPage {
  title = "Episodes";
  #episodes;
  #matches = [];
  #state = loadListState();
  #rows = createElement("tbody");
  #total = createElement("span.soft");
  #tickStatus = createElement("span.ticks", { role: "status" });
  #moreButton = createElement("button.more", "Show more", { onclick: () => this.#appendRows() });

  static async load() {
    return new ListPage(IS_SERVED ? await loadView("episodes") : DATA.episodes);
  }

  constructor(episodes) {
    this.#episodes = episodes;
    this.#state.tickedIds = this.#state.tickedIds.filter((id) => episodes.some((episode) => episode.id === id));
    const search = createElement("input.search", {
      type: "search",
      placeholder: "Search tasks, answers and ids",
      value: this.#state.text,
      oninput: (event) => this.#setFilter("text", event.target.value),
    });
    const selects = FILTER_KEYS.map((key) => this.#createFilterSelect(key));
    const table = createElement(".card.flush", createElement("table.episodes", createListHeader(), this.#rows), this.#moreButton);
    const emptyNote = createElement("p.empty", "No episodes yet. Try `memonaut demo` or `memonaut run`.");
    this.element = createElement(
      "",
      createElement(".tools", search, selects),
      createElement(".tools.status", this.#total, this.#tickStatus),
      episodes.length ? table : emptyNote,
    );
    this.#applyFilters();
    this.#showTickStatus();
    new IntersectionObserver(([entry]) => entry.isIntersecting && this.#appendRows()).observe(this.#moreButton);
  }

  /** Build rows until the page can be scrolled to `scrollY`. */
  ensureHeight(scrollY) {
    while (!this.#moreButton.hidden && document.documentElement.scrollHeight < scrollY + innerHeight) this.#appendRows();
  }

  #createFilterSelect(key) {
    const values = [...new Set(this.#episodes.map((episode) => episode[key]))].sort();
    if (!values.includes(this.#state[key])) this.#state[key] = "";
    const options = values.map((value) => createElement("option", value, { value, selected: value === this.#state[key] }));
    const properties = { ariaLabel: key, onchange: (event) => this.#setFilter(key, event.target.value) };
    return createElement("select", properties, createElement("option", `Any ${key}`, { value: "" }), options);
  }

  #setFilter(key, value) {
    this.#state[key] = value;
    saveListState(this.#state);
    this.#applyFilters();
  }

  #applyFilters() {
    this.#matches = this.#episodes.filter((episode) => matchesFilters(episode, this.#state));
    this.#total.textContent = formatCount(this.#matches.length, "episode");
    this.#rows.replaceChildren();
    this.#appendRows();
  }

  #appendRows() {
    const start = this.#rows.children.length;
    this.#rows.append(...this.#matches.slice(start, start + ROWS_PER_BATCH).map((episode) => this.#createRow(episode)));
    this.#moreButton.hidden = this.#rows.children.length >= this.#matches.length;
  }

  #createRow(episode) {
    const checkbox = createElement("input", {
      type: "checkbox",
      ariaLabel: "Compare",
      checked: this.#state.tickedIds.includes(episode.id),
      onchange: (event) => this.#toggleTick(episode.id, event.target.checked),
    });
    const isLong = episode.task.length > MAX_ROW_TASK_CHARACTERS;
    const task = isLong ? `${episode.task.slice(0, MAX_ROW_TASK_CHARACTERS)}…` : episode.task;
    const link = createElement("a", task, { href: `#/${encodePath(["episode", episode.id])}` });
    const details = createElement(".soft.clip", [episode.task_id, episode.answer].filter(Boolean).join(" · "));
    return createElement(
      "tr",
      createElement("td.tick", checkbox),
      createElement("td.outcome", createBadge(episode.outcome)),
      createElement("td.task", link, details),
      createElement("td.site.clip", episode.site, { title: episode.site }),
      createElement("td.run.clip", episode.run),
      createElement("td.steps", String(episode.step_count)),
      createElement("td.started.soft.clip", formatTime(episode.started)),
    );
  }

  #toggleTick(episodeId, isTicked) {
    const otherIds = this.#state.tickedIds.filter((id) => id !== episodeId);
    this.#setTicks(isTicked ? [...otherIds, episodeId] : otherIds);
  }

  #clearTicks() {
    for (const checkbox of this.#rows.querySelectorAll("input")) checkbox.checked = false;
    this.#setTicks([]);
  }

  #setTicks(tickedIds) {
    this.#state.tickedIds = tickedIds;
    saveListState(this.#state);
    this.#showTickStatus();
  }

  #showTickStatus() {
    const { tickedIds } = this.#state;
    const canCompare = tickedIds.length === 2;
    replaceContent(
      this.#tickStatus,
      createElement("b", `${tickedIds.length} ticked`),
      !canCompare && createElement("span.soft", "Tick two to compare them"),
      tickedIds.length > 0 && createElement("button", "Clear", { onclick: () => this.#clearTicks() }),
      createElement("button", "Compare", { disabled: !canCompare, onclick: () => location.assign(getComparisonUrl(tickedIds)) }),
    );
  }
}
