// Memory's scores over an episode: a row for each source, and a column for each step.

const HEAT_MAP_WIDTH_PIXELS = 1200;
const HEAT_MAP_HEIGHT_PIXELS = 480;
const HEAT_MAP_DISPLAY_SCALE = 0.62;
const MIN_CELL_PIXELS = 2;
const MAX_CELL_HEIGHT_PIXELS = 28;
const MIN_LABELLED_CELL_HEIGHT_PIXELS = 20;
const MIN_SPACED_CELL_PIXELS = 9;
const CELL_GAP_PIXELS = 2;

function getCellColor(score, isAdmitted) {
  return isAdmitted ? `rgb(46 178 120 / ${0.45 + 0.55 * score})` : `rgb(112 132 168 / ${0.14 + 0.86 * score})`;
}

function drawScores(episode, cellWidth, cellHeight) {
  const size = { width: cellWidth * episode.step_count, height: cellHeight * episode.blocks.length };
  const canvas = createElement("canvas", size, { role: "img", ariaLabel: "Scores by step" });
  canvas.style.height = `${canvas.height * HEAT_MAP_DISPLAY_SCALE}px`;
  const context = canvas.getContext("2d");
  const gap = Math.min(cellWidth, cellHeight) >= MIN_SPACED_CELL_PIXELS ? CELL_GAP_PIXELS : 0;
  for (const [stepIndex, frame] of episode.frames.entries()) {
    for (const [rowIndex, score, isAdmitted] of frame.scores) {
      context.fillStyle = getCellColor(score, isAdmitted);
      context.fillRect(stepIndex * cellWidth, rowIndex * cellHeight, cellWidth - gap, cellHeight - gap);
    }
  }
  return canvas;
}

class HeatMap {
  #episode;
  #cursor;

  /** `episode` must have blocks. `openStep` gets the index of a step that is clicked. */
  constructor(episode, openStep) {
    this.#episode = episode;
    const cellWidth = Math.max(MIN_CELL_PIXELS, Math.floor(HEAT_MAP_WIDTH_PIXELS / episode.step_count));
    const fittingHeight = Math.floor(HEAT_MAP_HEIGHT_PIXELS / episode.blocks.length);
    const cellHeight = Math.max(MIN_CELL_PIXELS, Math.min(MAX_CELL_HEIGHT_PIXELS, fittingHeight));
    const canvas = drawScores(episode, cellWidth, cellHeight);
    canvas.onclick = (event) => openStep(this.#findCell(event).stepIndex);
    canvas.onmousemove = (event) => (canvas.title = this.#describeCell(this.#findCell(event)));
    this.#cursor = createElement("span.cursor", { style: { width: `${100 / episode.step_count}%` } });
    const rowLabels = episode.blocks.map((_, rowIndex) => createElement("span", this.#formatRowName(rowIndex)));
    const labels = cellHeight >= MIN_LABELLED_CELL_HEIGHT_PIXELS && createElement(".labels.soft", rowLabels);
    const legend = createElement("span", createElement("i.admitted"), "admitted", createElement("i.left-out"), "left out");
    this.element = createCard(
      [episode.is_gated ? "Gate scores by step" : "Recall by step", legend],
      createElement(".heat", labels, createElement(".grid", canvas, this.#cursor)),
    );
  }

  selectStep(stepIndex) {
    this.#cursor.hidden = stepIndex >= this.#episode.step_count;
    this.#cursor.style.left = `${(100 * stepIndex) / this.#episode.step_count}%`;
  }

  #findCell({ offsetX, offsetY, target }) {
    const { step_count, blocks } = this.#episode;
    return {
      stepIndex: clampIndex(Math.floor((offsetX / target.clientWidth) * step_count), step_count),
      rowIndex: clampIndex(Math.floor((offsetY / target.clientHeight) * blocks.length), blocks.length),
    };
  }

  #formatRowName(rowIndex) {
    const [episodeId, firstStep] = this.#episode.blocks[rowIndex];
    return episodeId === this.#episode.id ? `from step ${firstStep + 1}` : `episode ${episodeId.slice(0, 6)}`;
  }

  #describeCell({ stepIndex, rowIndex }) {
    const entry = this.#episode.frames[stepIndex].scores.find(([index]) => index === rowIndex);
    const score = entry ? `, ${this.#formatRowName(rowIndex)}: ${entry[1].toFixed(2)}` : "";
    return `Step ${stepIndex + 1}${score}`;
  }
}
