// Routing and keys. #/ is the list, #/episode/ID/STEP an episode, and #/compare/ID/ID/STEP two of them.

const ROUTES = {
  list: { pageClass: ListPage, idCount: 0 },
  episode: { pageClass: EpisodePage, idCount: 1 },
  compare: { pageClass: ComparePage, idCount: 2 },
};
const STEP_OFFSETS = { ArrowLeft: -1, ArrowRight: 1, k: -1, j: 1, Home: -Infinity, End: Infinity };
const MAX_TITLE_CHARACTERS = 80;
const HAS_LIST = IS_SERVED || DATA.episodes.length > 1;

const viewElement = document.getElementById("view");
let currentPage = {}; // its key, the promise that loads it, and then the page itself
let navigationCount = 0;
let isNavigating = false;

function showError(error) {
  currentPage = {};
  replaceContent(viewElement, createElement("p.empty.problem", error.message));
  showHeaderLinks(false);
}

function parseRoute(hash) {
  const [path, query] = hash.slice("#/".length).split("?");
  let [kind, ...parts] = path.split("/").map(decodeURIComponent);
  if (!Object.hasOwn(ROUTES, kind)) {
    kind = HAS_LIST ? "list" : "episode";
    parts = HAS_LIST ? [] : [DATA.episodes[0].id];
  }
  const { pageClass, idCount } = ROUTES[kind];
  const step = parts[idCount];
  let stepIndex = Number.parseInt(step) > 0 ? Number.parseInt(step) - 1 : undefined;
  if (step === "summary") stepIndex = SUMMARY_INDEX;
  return { pageClass, ids: parts.slice(0, idCount), stepIndex, highlight: parseHighlight(query) };
}

function showHeaderLinks(isList) {
  const backLink = document.getElementById("back");
  backLink.textContent = DATA.report_url ? "← Report" : "← All episodes";
  backLink.href = DATA.report_url ?? "#/";
  backLink.hidden = isList || !(HAS_LIST || DATA.report_url);
  document.getElementById("keys").hidden = !currentPage.page?.moveBy;
}

function restoreScrollPosition(page, savedScrollY, isNewPage) {
  if (savedScrollY !== undefined) {
    page.ensureHeight?.(savedScrollY);
    scrollTo(0, savedScrollY);
    return;
  }
  if (isNewPage) scrollTo(0, 0);
  for (const selector of [".highlight-note", ".highlight"]) {
    viewElement.querySelector(selector)?.scrollIntoView({ block: "nearest" });
  }
}

/** Show the page and the step that the URL names. */
async function showRoute() {
  const navigationNumber = ++navigationCount;
  const savedScrollY = history.state?.scrollY;
  const { pageClass, ids, stepIndex, highlight } = parseRoute(location.hash);
  const key = JSON.stringify([pageClass.name, ids]);
  isNavigating = true;
  if (currentPage.key !== key) currentPage = { key, loading: pageClass.load(...ids) };
  const page = await currentPage.loading;
  if (navigationNumber !== navigationCount) return;
  currentPage.page = page;
  const isNewPage = !page.element.isConnected;
  if (isNewPage) {
    viewElement.replaceChildren(page.element);
    document.title = `${page.title.slice(0, MAX_TITLE_CHARACTERS)} · Memonaut`;
    showHeaderLinks(pageClass === ListPage);
  }
  await page.showStep?.(stepIndex, highlight);
  if (navigationNumber !== navigationCount) return;
  restoreScrollPosition(page, savedScrollY, isNewPage);
  isNavigating = false;
}

function handleKey(event) {
  const hasModifier = event.altKey || event.ctrlKey || event.metaKey;
  const isTyping = event.target.matches("input[type=search], select");
  if (hasModifier || isTyping || !Object.hasOwn(STEP_OFFSETS, event.key) || !currentPage.page?.moveBy) return;
  event.preventDefault();
  document.getElementById("enlarged").close();
  currentPage.page.moveBy(STEP_OFFSETS[event.key]);
}

history.scrollRestoration = "manual";
applySavedTheme();
document.getElementById("theme").onclick = toggleTheme;
addEventListener("keydown", handleKey);
addEventListener("hashchange", () => showRoute().catch(showError));
for (const type of ["scrollend", "click"]) {
  addEventListener(type, (event) => {
    const isPageScroll = type === "click" || event.target === document;
    if (isPageScroll && !isNavigating) saveScrollPosition();
  }, { capture: true });
}
showRoute().catch(showError);
