// Waiting for the work that an action started, and for nothing else.
// Each timer, message and request records its cause, so a poll that was already running is never waited for.
// Work has a cost in milliseconds, and a chain of causes is waited for until its total reaches MAX_CHAIN_COST_MS.

const MAX_CHAIN_COST_MS = 1200;
const FRAME_COST_MS = 32;
const REQUEST_COST_MS = 100;
const MESSAGE_COST_MS = 2;
const MIN_TIMER_COST_MS = 10;
const MAX_ANIMATION_INTERVAL_MS = 250; // a slower interval is a clock
const IMAGE_TIMEOUT_MS = 2000;
const FIRST_CONTENT_TIMEOUT_MS = 2000; // after the load event of a blank page with scripts
const ATTRIBUTION_WINDOW_MS = 300;
const FRAME_TIMEOUT_MS = 50; // a frame that is not being drawn gets no animation frames
const MIN_EARLY_FRAMES = 5; // on a slow machine, the first frames alone can take seconds
const BUSY_SELECTOR = '[aria-busy="true"],[role="progressbar"]:not([aria-valuenow]),progress:not([value])';
const BUSY_TEXT = /^(loading|saving|searching|processing|working|please wait)\b|^\w+ing\b.{0,30}(\.\.\.|…)$/i;
const COSMETIC_PROPERTY = /color|shadow|background|border|outline|decoration|fill|stroke/;
const INPUT_EVENTS = [
  "pointerout",
  "pointerover",
  "pointermove",
  "pointerdown",
  "pointerup",
  "keydown",
  "beforeinput",
  "wheel",
];

const native = Object.fromEntries(
  ["setTimeout", "setInterval", "clearTimeout", "requestAnimationFrame", "cancelAnimationFrame", "fetch"].map(
    (name) => [name, window[name].bind(window)],
  ),
);
const nativeSend = XMLHttpRequest.prototype.send;
const isScriptingDisabled = matchMedia("(scripting: none)").matches; // a sandboxed frame runs no timers or listeners
const getTime = performance.now.bind(performance);

const pendingWork = new Set();
const timerWork = new Map(); // timer id -> work
const frameWork = new Map(); // animation frame id -> work
const awaitedAnimations = new WeakSet();
let actionIndex = 0;
let runningWork = null; // the work whose callback is running, and so the cause of any that begins
let attributionDeadline = Infinity; // until this time, work without a cause is attributed to the action
let isAwaitingInput = false;
let earlierActivity = new WeakSet(); // busy regions and animations that predate the action
let lastScrollTime = -Infinity;
let loadTime = Infinity;
let isDownloading = false;
let hasShownContent = false;

const nextTaskChannel = new MessageChannel();
nextTaskChannel.port1.onmessage = () => (runningWork = null);

// Return a record of work that costs `cost` milliseconds. It is pending if the current action caused it.
function beginWork(cost) {
  const isCausedByAction = runningWork ? runningWork.actionIndex === actionIndex : getTime() < attributionDeadline;
  const work = { actionIndex: isCausedByAction ? actionIndex : -1, chainCost: (runningWork?.chainCost ?? 0) + cost };
  if (isCausedByAction) pendingWork.add(work);
  return work;
}

// Make `work` the cause of whatever begins before the next task, which includes promise callbacks.
function finishWork(work) {
  pendingWork.delete(work);
  if (!runningWork) nextTaskChannel.port2.postMessage(0);
  runningWork = work;
}

// Stop attributing the current timers, requests and animations to any action.
function detachRunningWork() {
  actionIndex++;
  pendingWork.clear();
  attributionDeadline = Infinity;
  isAwaitingInput = true;
  isDownloading = false;
  earlierActivity = new WeakSet([...document.querySelectorAll(BUSY_SELECTOR), ...document.getAnimations()]);
}

// Mark an input of an action. The first after an observation detaches the work that began in between.
function beginAction() {
  runningWork = null;
  if (!isAwaitingInput) return;
  detachRunningWork();
  startRecordingMutations();
  isAwaitingInput = false;
}

// Return the timer function `schedule`, with each timer recorded in `registry` as work that costs `getCost(delay)`.
function trackScheduler(schedule, registry, getCost, isRepeating = false) {
  return function (callback, ...rest) {
    if (typeof callback !== "function") return schedule(callback, ...rest);
    const cost = getCost(Number(rest[0]) || 0);
    const work = beginWork(cost);
    function runCallback(...values) {
      finishWork(work);
      if (isRepeating) {
        work.chainCost += cost;
        if (work.chainCost <= MAX_CHAIN_COST_MS && work.actionIndex === actionIndex) pendingWork.add(work);
      } else {
        registry.delete(id);
      }
      return callback.apply(this, values);
    }
    const id = schedule(runCallback, ...rest);
    registry.set(id, work);
    return id;
  };
}

// Return the function `cancel`, which now also removes the cancelled timer's work from `registry`.
function trackCancellation(cancel, registry) {
  return (id) => {
    pendingWork.delete(registry.get(id));
    registry.delete(id);
    cancel(id);
  };
}

// Return `asyncFunction`, with each call recorded as work that costs `cost` milliseconds.
function trackPromise(asyncFunction, cost) {
  return function (...values) {
    const work = beginWork(cost);
    return asyncFunction.apply(this, values).finally(() => finishWork(work));
  };
}

// Record each message from the port `sender` as work, while `receiver` has a handler in this document.
function trackMessages(sender, receiver) {
  const queue = [];
  nativeAddEventListener.call(receiver, "message", () => queue.length && finishWork(queue.shift()));
  sender.postMessage = (...values) => {
    MessagePort.prototype.postMessage.apply(sender, values);
    if (receiver.onmessage) queue.push(beginWork(MESSAGE_COST_MS));
  };
}

const getTimerCost = (delay) => Math.max(delay, MIN_TIMER_COST_MS);
const getIntervalCost = (delay) => (delay <= MAX_ANIMATION_INTERVAL_MS ? 2 * getTimerCost(delay) : Infinity);
window.setTimeout = trackScheduler(native.setTimeout, timerWork, getTimerCost);
window.setInterval = trackScheduler(native.setInterval, timerWork, getIntervalCost, true);
window.requestAnimationFrame = trackScheduler(native.requestAnimationFrame, frameWork, () => FRAME_COST_MS);
window.clearTimeout = trackCancellation(native.clearTimeout, timerWork);
window.clearInterval = window.clearTimeout;
window.cancelAnimationFrame = trackCancellation(native.cancelAnimationFrame, frameWork);
window.fetch = trackPromise(native.fetch, REQUEST_COST_MS);
for (const { prototype } of [Response, Blob]) {
  for (const name of ["json", "text", "blob", "arrayBuffer"]) prototype[name] &&= trackPromise(prototype[name], 0);
}
XMLHttpRequest.prototype.send = function (...values) {
  const work = beginWork(REQUEST_COST_MS);
  nativeAddEventListener.call(this, "readystatechange", () => this.readyState === 4 && finishWork(work), true);
  nativeAddEventListener.call(this, "loadend", () => pendingWork.delete(work));
  return nativeSend.apply(this, values);
};
// React renders in slices that it schedules through a message channel.
window.MessageChannel = class MessageChannel extends window.MessageChannel {
  constructor() {
    super();
    trackMessages(this.port1, this.port2);
    trackMessages(this.port2, this.port1);
  }
};

for (const type of INPUT_EVENTS)
  addWindowListener(type, (event) => event.isTrusted && beginAction(), { capture: true, passive: true });
addWindowListener("scroll", () => (lastScrollTime = getTime()), { capture: true, passive: true });
addWindowListener("load", () => (loadTime = getTime()));
window.navigation?.addEventListener("navigate", (event) => (isDownloading ||= event.downloadRequest !== null));

// Return whether the progress bar `region` only counts down to the removal of its toast.
const isCountdown = (region) => Boolean(wrapForm(region).closest('[role="alert"],[class*="toast" i]'));
const isNewBusyRegion = (region) => !earlierActivity.has(region) && getVisibleRect(region) && !isCountdown(region);
const getDuration = (animation) => animation.effect.getComputedTiming().endTime;
const hasPendingWork = (maxCost) => [...pendingWork].some((work) => work.chainCost <= maxCost);

// Return whether `animation` began during the action, in view or in a fixed element, which may be sliding into view.
function isNewAnimation(animation) {
  const target = wrapForm(animation.effect?.target);
  if (!target || earlierActivity.has(animation) || animation.playState !== "running") return false;
  return Boolean(getVisibleRect(target) || findAncestor(target, (node) => getComputedStyle(node).position === "fixed"));
}

// Return whether the top document has scripts, has not been observed, and displays nothing.
function isBlankPage() {
  if (actionIndex > 0 || window !== window.top || !document.scripts.length) return false;
  hasShownContent ||= collectItems().some((item) => item.isVisible || item.kind === "frame");
  return !hasShownContent;
}

// Return whether the action's effects are incomplete, within a wait of at most `timeout` milliseconds.
// Scrolling and new transitions count only while `isEarly`, since a carousel never stops.
function isBusy(isEarly, timeout) {
  if (document.readyState === "loading" || (document.readyState !== "complete" && getTime() < IMAGE_TIMEOUT_MS))
    return true;
  if (isEarly && getTime() - lastScrollTime < 2 * FRAME_COST_MS) return true;
  if (hasPendingWork(MAX_CHAIN_COST_MS) || [...document.querySelectorAll(BUSY_SELECTOR)].some(isNewBusyRegion))
    return true;
  const animations = document.getAnimations().filter(isNewAnimation);
  const isTransition = (animation) =>
    getDuration(animation) <= MAX_CHAIN_COST_MS && !COSMETIC_PROPERTY.test(animation.transitionProperty ?? "");
  if (isEarly) animations.filter(isTransition).forEach((animation) => awaitedAnimations.add(animation));
  if (animations.some((animation) => awaitedAnimations.has(animation))) return true;
  if (getTime() < loadTime + FIRST_CONTENT_TIMEOUT_MS && isBlankPage()) return true;
  // A longer timer is waited for while the page shows a spinner or says that it is working.
  if (!hasPendingWork(timeout)) return false;
  if (animations.some((animation) => getDuration(animation) === Infinity)) return true;
  return collectItems().some((item) => item.isVisible && BUSY_TEXT.test(normalizeText(item.text)));
}

function waitForFrame() {
  return new Promise((resolve) => {
    native.requestAnimationFrame(resolve);
    native.setTimeout(resolve, FRAME_TIMEOUT_MS);
  });
}

// Wait up to `timeout` milliseconds for the action's effects.
// Return whether a download has begun, whether the page has yet to show any content, and whether it settled in time.
async function waitUntilSettled(timeout) {
  if (isScriptingDisabled) return { isDownloading, isBlank: false, isSettled: true };
  const startTime = getTime();
  let isSettled = false;
  let frameCount = 0;
  attributionDeadline = Infinity;
  do {
    await waitForFrame();
    await new Promise((resolve) => native.setTimeout(resolve)); // observers report after the frame is drawn
    isolateErrors(recordToasts);
    if (document.readyState === "complete")
      attributionDeadline = Math.min(attributionDeadline, getTime() + ATTRIBUTION_WINDOW_MS);
    frameCount++;
    isSettled = !isBusy(getTime() - startTime < MAX_CHAIN_COST_MS || frameCount <= MIN_EARLY_FRAMES, timeout);
  } while (!isSettled && getTime() - startTime < timeout);
  const result = { isDownloading, isBlank: isBlankPage(), isSettled };
  isDownloading = false;
  return result;
}
