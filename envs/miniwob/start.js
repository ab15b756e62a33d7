// Starts the MiniWoB++ episode of `seed` without its time limit or reward display, and returns the instruction.
async (seed) => {
  const style = document.head.appendChild(document.createElement("style"));
  style.textContent = "#reward-display, #click-canvas, #sync-task-cover { display: none !important }";
  core.countdownTimer = () => {};
  core.EPISODE_MAX_TIME = 3600000;
  Math.seedrandom(seed);
  core.startEpisodeReal();
  while (!WOB_TASK_READY) await new Promise(requestAnimationFrame);
  // An icon that a style sheet draws has no size until its image has loaded.
  const getIconUrl = (span) => getComputedStyle(span).content.match(/^url\("(.*)"\)$/)?.[1];
  const iconUrls = new Set([...document.querySelectorAll("span")].map(getIconUrl));
  const icons = [...iconUrls].filter(Boolean).map((src) => Object.assign(new Image(), { src }));
  await Promise.all([...document.images, ...icons].map((image) => image.decode().catch(() => {})));
  const utterance = core.getUtterance();
  return utterance.utterance ?? utterance;
}
