// What survives a reload and Back: the theme, the list's filters and ticks, and the scroll position.

const THEME_KEY = "memonaut-theme";
const LIST_KEY = `memonaut-list:${location.pathname}`;

/** Return `window[storageName]`, or null where the browser's cookie settings forbid it. */
function getStorage(storageName) {
  try {
    return window[storageName];
  } catch {
    return null;
  }
}

function loadListState() {
  const defaults = { text: "", site: "", outcome: "", run: "", tickedIds: [] };
  return { ...defaults, ...JSON.parse(getStorage("sessionStorage")?.getItem(LIST_KEY) ?? "{}") };
}

function saveListState(state) {
  getStorage("sessionStorage")?.setItem(LIST_KEY, JSON.stringify(state));
}

function applySavedTheme() {
  document.documentElement.style.colorScheme = getStorage("localStorage")?.getItem(THEME_KEY) ?? "";
}

function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  getStorage("localStorage")?.setItem(THEME_KEY, style.colorScheme);
}

/** Store the scroll position in the current history entry. The browser's own restoration comes before our content. */
function saveScrollPosition() {
  history.replaceState({ scrollY }, "");
}
