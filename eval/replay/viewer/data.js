// Loading views from the server or from the page itself, and building the viewer's URLs. URLs count steps from 1.

const DATA = JSON.parse(document.getElementById("data").textContent);
const IS_SERVED = !DATA.responses;
const MAX_URL_TEXT_CHARACTERS = 200;

function encodePath(parts) {
  return parts.map(encodeURIComponent).join("/");
}

async function fetchJson(path, options) {
  let response;
  try {
    response = await fetch(path, options);
  } catch {
    throw new Error("The viewer's server has stopped. Run `memonaut replay` again.");
  }
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Return the view at the path `parts`, such as ("step", episodeId, stepIndex). Throws if there is none. */
async function loadView(...parts) {
  if (IS_SERVED) return fetchJson(encodePath(parts));
  const view = DATA.responses[parts.join("/")];
  if (!view) throw new Error(`${parts.join(" ")} is not in this file.`);
  return view;
}

function getImageUrl(path) {
  return IS_SERVED ? encodePath(path.split("/")) : DATA.image_urls[path];
}

/** Return whether this page can load the episode, without going to another file. */
function hasEpisode(episodeId) {
  return IS_SERVED || `episode/${episodeId}` in DATA.responses;
}

/** Return the URL of a step, or of the summary if `stepIndex` is -1. It is null if the episode can't be opened. */
function getEpisodeUrl(episodeId, stepIndex) {
  const step = stepIndex < 0 ? "summary" : stepIndex + 1;
  const hash = `#/${encodePath(["episode", episodeId, step])}`;
  if (hasEpisode(episodeId)) return hash;
  if (!DATA.report_url) return null;
  return (DATA.page_urls[episodeId] ?? `${encodeURIComponent(episodeId)}.html`) + hash;
}

/** Return the URL of the step of a `Location`, with its text marked on the screenshot. */
function getLocationUrl({ episode_id, step_index, text, box }) {
  const query = new URLSearchParams({ text: text.slice(0, MAX_URL_TEXT_CHARACTERS), box: box?.join(",") ?? "" });
  return `${getEpisodeUrl(episode_id, step_index)}?${query}`;
}

/** Return the `{text, box}` that getLocationUrl put in `query`, or null. */
function parseHighlight(query) {
  const parameters = new URLSearchParams(query);
  if (!parameters.has("text")) return null;
  const box = (parameters.get("box") ?? "").split(",").map(Number);
  return { text: parameters.get("text"), box: box.length === 4 && box.every(Number.isFinite) ? box : null };
}

/** Return the URL of two episodes side by side, at `stepIndex` or else at their first difference. */
function getComparisonUrl(episodeIds, stepIndex) {
  const step = stepIndex === undefined ? [] : [stepIndex + 1];
  return `#/${encodePath(["compare", ...episodeIds, ...step])}`;
}
