// The entry point from Python into this closure.

const exportedFunctions = {
  observeFrame,
  locateFrame,
  exposeFramePoint,
  readText,
  waitUntilSettled,
  exposeElement,
  startClickGuard,
  stopClickGuard,
  takeKeyHandled,
  inspectElement,
  inspectFocus,
  focusElement,
  setPickerValue,
  selectOption,
  checkOptionPrefix,
  markSecret,
  selectContent,
  moveCursorToEnd,
  beginTyping,
  hasIgnoredTyping,
  pasteText,
  readEditor,
  readTyped,
  readSlider,
  calibrateSlider,
  scrollByPage,
  findText,
  revealOption,
  getDropPoint,
  fetchPdf,
  showPdfText,
  replacePdfEmbeds,
  describeActionTarget,
  enableFormControls,
};
// JSON.stringify escapes a surrogate only if it is unpaired. The first alternative skips an escaped backslash.
const LONE_SURROGATE_ESCAPE = /\\\\|\\ud[89a-f][0-9a-f]{2}/g;

function bypassToJson(key) {
  return this[key];
}

// Return `data` as JSON with only well-formed strings. One string crosses the protocol far faster than objects.
function encodeJson(data) {
  const json = stringify(data, Array.prototype.toJSON && bypassToJson); // old libraries give arrays their own toJSON
  return json.replace(LONE_SURROGATE_ESCAPE, (escape) => (escape.length > 2 ? "\ufffd" : escape));
}

// Call the exported function `name` with `values`. Return JSON with its `result`, or with the `error` of an ActionError.
async function callFunction(name, values) {
  try {
    return encodeJson({ result: (await exportedFunctions[name](...values)) ?? null });
  } catch (error) {
    if (error instanceof ActionError) return encodeJson({ error: error.message });
    throw error;
  }
}

Object.defineProperty(window, "__memonaut", {
  value: Object.freeze({
    callFunction,
    takePossibleHosts,
    getNode: (key) => unwrapForm(getField(observedNodes.get(key))),
    registerClosedRoot: (root) => void closedRoots.set(root.host, root),
  }),
});
