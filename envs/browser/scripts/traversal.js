// Collecting the page's controls, text and frames as items in reading order. The viewport is traversed first. Subtrees
// outside it are deferred, and then traversed in order of distance until the offscreen limits are reached.
// An item's `distance` is null in the viewport, and otherwise its distance from the scrollport in pixels.

const MAX_DEPTH = 400;
const MIN_HOVERABLE_SIZE = 12; // smaller ones are resize handles and the like
const VALIDATION_BUBBLE_HEIGHT = 20;
// These fields are often transparent and laid over a drawing. A transparent text field is a spam trap.
const OVERLAID_FIELD_TYPES = /^(checkbox|radio|file|range|color|date|select-one)$/;

const inspectedHosts = new WeakSet();
let possibleHosts = []; // elements that may have a closed shadow root from the parser, which only CDP can find

const isInline = (style) => style.display === "inline" || style.display === "contents";
const isFieldRendered = (field) =>
  (OVERLAID_FIELD_TYPES.test(field.type) ? getParent(field) : field).checkVisibility({ opacityProperty: true });

// Return whether `element` is a custom element or an empty box, as the host of a closed shadow root would be.
function mayHostClosedRoot(element, rect) {
  if (rect.width <= 20 || rect.height <= 10) return false;
  return (
    element.localName.includes("-") || (!element.hasChildNodes() && /^(div|span|section|p)$/.test(element.localName))
  );
}

// Return `rect`, extended by the content that overflows it if it ends above `region`.
function getOverflowRect(element, rect, region) {
  if (rect.bottom > region.top) return rect;
  return { left: rect.left, right: rect.right, top: rect.top, bottom: rect.top + element.scrollHeight };
}

// Return an element item without value or state, for a target at `point` in the viewport.
function createPlainItem(node, role, name, point, rect) {
  return {
    kind: "element",
    node,
    role,
    name,
    point,
    isVisible: Boolean(point),
    distance: null,
    context: "",
    value: "",
    state: [],
    options: [],
    box: toBox(rect),
  };
}

const flattenDeferred = (items) =>
  items.flatMap((item) => (item.kind === "deferred" ? flattenDeferred(item.items) : item));

class Traversal {
  items = [];
  openSegment = null; // the text item that further inline text is appended to
  ancestorsOfVisible = findAncestorsOfVisible();
  viewport = getViewport();
  deferred = []; // placeholders in `items` for subtrees that are not traversed yet
  maxDistance = -1; // subtrees at a greater offscreen distance are deferred
  offscreenElementCount = 0;
  offscreenCharacterCount = 0;

  constructor(includesOffscreen) {
    this.includesOffscreen = includesOffscreen;
  }

  // Add the items of the subtree of `element`. `parent` is the context that `createContext` gave for its parent.
  visitElement(element, parent) {
    const tag = element.localName;
    if (UNREAD_TAGS.has(tag) || parent.depth > MAX_DEPTH) return;
    const rect = element.getBoundingClientRect();
    const isOutOfView = this.isOutOfView(element, rect);
    if (isOutOfView && !(parent.region && intersectRects(getOverflowRect(element, rect, parent.region), parent.region)))
      return;
    const style = getComputedStyle(element);
    const region = getOuterRegion(element, style, parent);
    const distance = getOffscreenDistance(rect, region);
    if (isOutOfView && distance !== null && distance > this.maxDistance && !parent.isAtomic && !isInline(style)) {
      return this.deferSubtree(element, parent, distance);
    }
    if (style.display !== "contents" && !element.checkVisibility()) return;
    if (style.opacity === "0" && !OVERLAID_FIELD_TYPES.test(element.type)) return;
    if (isPdfEmbed(element) && intersectRects(rect, this.viewport)) pdfEmbeds.add(element);
    if (tag === "iframe" || tag === "frame") this.addFrame(element, rect, style, region);
    else this.addContent(element, rect, style, parent, region);
  }

  // Add the item of the rendered `element`, if it is a control or an icon, and those of its children.
  addContent(element, rect, style, parent, region) {
    const tag = element.localName;
    const context = this.createContext(element, rect, style, parent, region);
    const isVisible = style.visibility === "visible";
    const item = isVisible ? isolateErrors(() => this.addControl(element, rect, style, parent, region)) : null;
    if (item && item.role !== "scrollable") context.isAtomic = true;
    if (element === context.position?.cell?.element || tag === "tr")
      context.isAtomic ||= Boolean(context.position?.row);
    const iconText =
      isVisible && !item && context.position?.cell && !parent.isInControl
        ? getCellIconText(element, context.position.cell.element)
        : "";
    const breaksText = item || iconText || tag === "br" || !isInline(style);
    const firstInnerIndex = this.items.length;
    if (breaksText) this.openSegment = null;
    if (iconText) this.addIconText(iconText, element, rect, style, context);
    else if (!FIELD_TAGS.has(tag) && style.contentVisibility !== "hidden") this.visitChildren(element, style, context);
    if (breaksText) this.openSegment = null;
    if (element.useMap) this.addImageMap(element);
    if (item) this.hideDuplicateControls(item, firstInnerIndex);
    if (item?.isVisible && getValidationMessage(getField(element))) this.addValidationMessage(item, rect);
  }

  deferSubtree(element, parent, distance) {
    const placeholder = { kind: "deferred", element, parent, distance, items: [] };
    this.openSegment = null;
    this.items.push(placeholder);
    this.deferred.push(placeholder);
  }

  // Traverse the deferred subtrees, in bands of increasing distance.
  visitDeferred() {
    const rootItems = this.items;
    const hasCapacity = () =>
      this.offscreenElementCount < MAX_OFFSCREEN_ELEMENTS && this.offscreenCharacterCount < MAX_OFFSCREEN_CHARACTERS;
    while (this.deferred.length && hasCapacity()) {
      this.maxDistance += Math.max(this.viewport.bottom / 4, 50);
      const band = this.deferred.filter(({ distance }) => distance <= this.maxDistance);
      this.deferred = this.deferred.filter(({ distance }) => distance > this.maxDistance);
      for (const placeholder of band.sort((first, second) => first.distance - second.distance)) {
        if (!hasCapacity()) break;
        this.items = placeholder.items;
        this.openSegment = null;
        isolateErrors(() => this.visitElement(placeholder.element, placeholder.parent));
      }
    }
    this.items = flattenDeferred(rootItems);
  }

  isOutOfView(element, rect) {
    if (!rect.width || !rect.height || this.ancestorsOfVisible.has(element)) return false;
    if (rect.top >= this.viewport.bottom || rect.left >= this.viewport.right) return true;
    return (
      (rect.bottom <= 0 && rect.top + element.scrollHeight <= 0) ||
      (rect.right <= 0 && rect.left + element.scrollWidth <= 0)
    );
  }

  // Return the context that the children of `element` inherit.
  createContext(element, rect, style, parent, outerRegion) {
    const tag = element.localName;
    const outerClip = style.position === "fixed" || style.position === "absolute" ? this.viewport : parent.clip;
    const clipsOverflow =
      !isInline(style) &&
      style.overflow !== "visible" &&
      element !== document.body &&
      element !== document.documentElement;
    const shadowRoot = getShadowRoot(element);
    if (shadowRoot) updateHosts(shadowRoot);
    else if (!inspectedHosts.has(element) && mayHostClosedRoot(element, rect) && intersectRects(rect, this.viewport))
      possibleHosts.push(element);
    const isBodyPanel = element === document.body && isScrollContainer(element, style);
    const region =
      this.includesOffscreen && (clipsOverflow || isBodyPanel)
        ? getClippedRegion(element, rect, style, outerRegion)
        : outerRegion;
    return {
      region,
      positionedRegion: style.position === "static" && style.transform === "none" ? parent.positionedRegion : region,
      position: getTablePosition(element, rect, style, parent.position),
      heading: /^(h[1-6]|legend)$/.test(tag) || element.role === "heading" ? element : parent.heading,
      isCaption:
        parent.isCaption ||
        tag === "button" ||
        element.role === "button" ||
        (tag === "label" && Boolean(element.control)),
      isAtomic: parent.isAtomic, // a control or data row, whose descendants are not deferred
      clip: clipsOverflow ? outerClip && intersectRects(outerClip, rect) : outerClip,
      cursor: style.cursor,
      isDelegating: isDelegatingPresses(element) || (parent.isDelegating && TABLE_PARTS.includes(tag)),
      matchers: shadowRoot ? createMatchers(shadowRoot) : parent.matchers,
      isInControl: parent.isInControl || Boolean(getDeclaredRole(element)) || hostedFields.has(element),
      depth: parent.depth + 1,
    };
  }

  visitChildren(element, style, context) {
    const isTextRendered = style.visibility === "visible" && (element.localName !== "details" || element.open);
    for (const child of getChildren(element)) {
      if (child.nodeType === Node.ELEMENT_NODE) isolateErrors(() => this.visitElement(child, context));
      else if (child.nodeType === Node.TEXT_NODE && isTextRendered) this.visitText(child, style, context);
    }
  }

  // Add the parts of the text `node` that are above the scrollport, in it, and below it.
  visitText(node, style, context) {
    if (!/\S/.test(node.data)) {
      if (this.openSegment) this.openSegment.text += " ";
      return;
    }
    const { region } = context;
    const owner = wrapForm(node.parentElement) ?? node.parentNode.host;
    const range = createTextRange(node, 0, node.length);
    const nodeRect = range.getBoundingClientRect();
    if (getOffscreenDistance(nodeRect, region) !== null)
      return this.addOffscreenText(getRangeWithin(range, nodeRect, region), owner, context, region);
    const visibleRange = context.clip && getRangeWithin(range, nodeRect, context.clip);
    if (!visibleRange) return;
    const addRemainder = (start, end, clip) => {
      const part = start < end && getRangeWithin(range, nodeRect, clip);
      if (!part) return;
      const remainder = createTextRange(node, Math.max(start, part.startOffset), Math.min(end, part.endOffset));
      this.addOffscreenText(remainder, owner, context, clip);
    };
    if (region) addRemainder(0, visibleRange.startOffset, { ...region, bottom: region.port.top + 2 });
    const rects = getClippedRects(visibleRange, context.clip);
    if (rects.length) {
      const point = getCentre(rects[rects.length >> 1]);
      this.addText(visibleRange.toString(), rects, context, {
        owner,
        point,
        isVisible: isTextVisible(owner, style, point),
        distance: null,
      });
    }
    if (region) addRemainder(visibleRange.endOffset, node.length, { ...region, top: region.port.bottom - 2 });
  }

  addOffscreenText(range, owner, context, clip) {
    const rects = range ? getClippedRects(range, clip) : [];
    const text = rects.length ? range.toString() : "";
    if (!/\S/.test(text)) return;
    const distances = [rects[0], rects.at(-1)].map((rect) => getOffscreenDistance(rect, context.region) ?? 0);
    const isAbove = rects[0].top < context.region.port.top;
    this.offscreenCharacterCount += Math.min(normalizeText(text).length, MAX_OFFSCREEN_CHARACTERS / 4);
    this.addText(text, rects, context, {
      owner,
      point: null,
      isVisible: true,
      distance: Math.min(...distances),
      isAbove,
    });
  }

  // Append `text` to the open segment if its `visibility` is the same, else start a segment.
  addText(text, rects, { position, heading, isCaption }, visibility) {
    if (this.openSegment?.isVisible !== visibility.isVisible || this.openSegment.isAbove !== visibility.isAbove) {
      this.openSegment = { kind: "text", text: "", rects: [], position, heading, isCaption, ...visibility };
      this.items.push(this.openSegment);
    }
    this.openSegment.text += text;
    this.openSegment.rects.push(...rects);
    this.openSegment.lastRect = rects.at(-1);
  }

  // Add an icon's `text` as a segment with the icon's box.
  addIconText(text, element, rect, style, context) {
    const distance = getOffscreenDistance(rect, context.region);
    const part = distance === null ? context.clip && intersectRects(rect, context.clip) : rect;
    if (!part) return;
    const point = distance === null ? getCentre(part) : null;
    const isVisible = !point || containsNode(element, getElementAt(...point)) || isTextVisible(element, style, point);
    this.addText(text, [part], context, { owner: element, point, isVisible, distance });
  }

  addValidationMessage({ node, point, distance }, rect) {
    const bubble = {
      left: rect.left,
      right: rect.right,
      top: rect.bottom,
      bottom: rect.bottom + VALIDATION_BUBBLE_HEIGHT,
    };
    this.openSegment = null;
    this.addText(
      getValidationMessage(getField(node)),
      [bubble],
      { isCaption: true },
      { owner: node, point, isVisible: true, distance },
    );
    this.openSegment = null;
  }

  // Return whether the `field` of a label gets an item of its own. If not, the label stands in for it.
  isFieldListed(field, parent, region) {
    if (!isFieldRendered(field)) return false;
    // The label's own region may be clipped to its table cell, so only its scrollport applies to the field.
    const isReachable = region && getOuterRegion(field, getComputedStyle(field), parent);
    const fieldRegion = isReachable && { ...this.viewport, top: -Infinity, bottom: Infinity, port: region.port };
    return getOffscreenDistance(field.getBoundingClientRect(), fieldRegion) !== null || Boolean(findPointOn(field));
  }

  // Return the role of an `element` whose markup declares none, or null.
  inferRole(element, rect, style, parent) {
    if (!parent.isInControl && detectStyledSlider(element, rect, style)) return "slider";
    const role = !parent.isInControl && getImpliedRole(element, style, parent);
    const isBackdrop =
      rect.width * rect.height >= 0.5 * this.viewport.right * this.viewport.bottom && element.firstElementChild;
    const isTooSmall = role === "hoverable" && Math.min(rect.width, rect.height) < MIN_HOVERABLE_SIZE;
    if (role && !isBackdrop && !isTooSmall) return role;
    return isScrollContainer(element, style) || isWheelPanel(element, style) ? "scrollable" : null;
  }

  // Add and return the item of `element`, or return null if it is not a control.
  addControl(element, rect, style, parent, region) {
    const labelledField = element.localName === "label" ? element.control : null;
    if (fieldHosts.has(labelledField ?? element)) return null;
    if (labelledField && this.isFieldListed(labelledField, parent, region)) return null;
    const field = getField(element);
    const declaredRole = getDeclaredRole(field);
    const role = declaredRole ?? this.inferRole(element, rect, style, parent);
    if (!role) return null;
    const hasArea = rect.width && rect.height;
    const area = hasArea ? rect : (wrapForm(element.firstElementChild)?.getBoundingClientRect() ?? rect);
    const distance = getOffscreenDistance(area, region);
    const isOffscreen = distance !== null;
    if (!isOffscreen && hasArea && !intersectRects(rect, this.viewport)) return null;
    let point = isOffscreen ? null : findPointOn(element);
    if (!isOffscreen && (declaredRole || role === "scrollable")) point ??= findPointOn(element, containsNode);
    const item = {
      kind: "element",
      node: element,
      isDeclared: Boolean(declaredRole),
      role,
      point,
      distance,
      isVisible: isOffscreen || Boolean(point),
      position: parent.position,
      top: rect.top,
      context: "",
      value: getValue(field),
      state: getStates(field, style),
      options: getOptionLabels(field),
      box: toBox(isOffscreen ? area : (intersectRects(rect, this.viewport) ?? rect)),
    };
    item.name = getName(field, role, () => getAdjacentLabel(item, this.items.at(-1)));
    if (isOffscreen) this.offscreenElementCount++;
    this.items.push(item);
    return item;
  }

  // Hide `item` or the control inside it where a user would see only one. Its inner items start at `firstInnerIndex`.
  hideDuplicateControls(item, firstInnerIndex) {
    const isComparable = (other) =>
      other.kind === "element" && other.isVisible && (other.distance === null) === (item.distance === null);
    const inner = this.items.slice(firstInnerIndex).filter(isComparable);
    if (!inner.length || item.role === "scrollable") return;
    const isDuplicate = inner.length === 1 && inner[0].name === item.name;
    if (item.isDeclared) {
      if (!isDuplicate || hostedFields.has(item.node) || !["link", "button"].includes(inner[0].role)) return;
      innerTargets.set(item.node, inner[0].node);
      item.point = inner[0].point;
      item.isVisible = true;
      inner[0].isVisible = false;
      return;
    }
    const isTrack = inner.every((other) => other.role === "slider");
    if (!isDuplicate && !isTrack && inner.length <= 2 && item.name !== inner.map((other) => other.name).join(" "))
      return;
    if (item.state.includes("scrollable"))
      Object.assign(item, { role: "scrollable", name: getName(item.node, "scrollable") });
    else item.isVisible = false;
  }

  // Add the areas of the map of `image`, which have no boxes of their own.
  addImageMap(image) {
    for (const area of getRoot(image).querySelectorAll(`map[name="${CSS.escape(image.useMap.slice(1))}"] area[href]`)) {
      areaImages.set(area, image);
      this.items.push(createPlainItem(area, "link", getName(area, "link"), findPointOn(area), getAreaRect(area)));
    }
  }

  addFrame(element, rect, style, region) {
    const distance = getOffscreenDistance(rect, region);
    if (style.visibility !== "visible" || (distance === null && !intersectRects(rect, this.viewport))) return;
    frameRegions.set(element, region);
    this.openSegment = null;
    this.items.push({ kind: "frame", node: element, distance });
  }
}
