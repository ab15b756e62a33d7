// The text of the whole document, at any scroll position, with one line for each block or table row.

const MAX_COLUMN_SPAN = 50;

class TextCollector {
  lines = []; // strings, and `{ frameKey }` for an embedded frame
  tables = []; // the lines of each table
  openLine = "";

  // `shared` has the `remainingCharacters` that may still be collected, and the `fields` whose values have been.
  constructor(shared) {
    this.shared = shared;
  }

  appendText(text) {
    const part = text.replace(/\s+/g, " ").slice(0, Math.max(this.shared.remainingCharacters, 0));
    this.openLine += part;
    this.shared.remainingCharacters -= part.length;
  }

  endLine() {
    if (this.openLine.trim()) this.lines.push(normalizeText(this.openLine));
    this.openLine = "";
  }

  visitElement(element) {
    const tag = element.localName;
    if (UNREAD_TAGS.has(tag) || this.shared.remainingCharacters <= 0) return;
    const style = getComputedStyle(element);
    if (style.display !== "contents" && !element.checkVisibility()) return;
    const isFrame = tag === "iframe" || tag === "frame";
    const isBlock = isFrame || tag === "br" || !(isInline(style) || style.display.startsWith("inline-"));
    const rows = findDataRows(element, style);
    if (isBlock) this.endLine();
    if (isFrame) this.lines.push({ frameKey: registerNode(element) });
    else if (FIELD_TAGS.has(tag)) this.addField(element, style);
    else if (tag === "img") this.appendText(` ${element.alt} `);
    else if (rows) this.addTable(rows, element.caption);
    else this.visitChildren(element, style);
    if (isBlock) this.endLine();
  }

  visitChildren(element, style) {
    const isTextRendered = style.visibility === "visible" && (element.localName !== "details" || element.open);
    const preservesBreaks = style.whiteSpaceCollapse !== "collapse";
    for (const child of getChildren(element)) {
      if (child.nodeType === Node.ELEMENT_NODE) isolateErrors(() => this.visitElement(child));
      if (child.nodeType !== Node.TEXT_NODE || !isTextRendered) continue;
      const [first, ...others] = preservesBreaks ? child.data.split("\n") : [child.data];
      this.appendText(first);
      for (const text of others) {
        this.endLine();
        this.appendText(text);
      }
    }
  }

  addField(field, style) {
    this.appendText(` ${getFieldText(field)} `);
    const value = getValue(field);
    if (!value) return;
    const role = getDeclaredRole(field);
    this.shared.fields.push({
      role,
      name: getName(field, role, () => getPrecedingLabel(field)),
      value,
      state: getStates(field, style),
    });
  }

  getCellText(cell) {
    const collector = new TextCollector(this.shared);
    collector.visitChildren(cell, getComputedStyle(cell));
    collector.endLine();
    const text = collector.lines.filter((line) => typeof line === "string").join(" ");
    return (
      text ||
      [cell, ...cell.querySelectorAll("*")]
        .map(wrapForm)
        .map((node) => getCellIconText(node, cell))
        .find(Boolean) ||
      ""
    );
  }

  // Add one line for the cells of each of `rows`. A cell that spans rows is repeated, and one that spans columns is padded.
  addTable(rows, caption) {
    const grid = rows.map(() => []);
    rows.forEach((cells, rowIndex) => {
      if (this.shared.remainingCharacters <= 0) return;
      let columnIndex = 0;
      for (const cell of cells) {
        while (grid[rowIndex][columnIndex] !== undefined) columnIndex++;
        const text = this.getCellText(cell);
        const columnSpan = Math.min(cell.colSpan ?? 1, MAX_COLUMN_SPAN);
        for (const texts of grid.slice(rowIndex, rowIndex + (cell.rowSpan || 1))) {
          for (let offset = 0; offset < columnSpan; offset++) texts[columnIndex + offset] = offset ? "" : text;
        }
      }
    });
    const lines = grid.filter((texts) => texts.some(Boolean)).map((texts) => texts.join(" | ").trim());
    if (caption) lines.unshift(this.getCellText(caption));
    this.lines = this.lines.concat(lines);
    if (lines.length) this.tables.push(lines);
  }
}

function getFieldText(field) {
  if (field.type === "checkbox" || field.type === "radio") return field.checked ? "[x]" : "[ ]";
  return INPUT_ROLES[field.type] === "button" ? getName(field, "button") : getValue(field);
}

// Return whether `element` is a grid, or a table that is not used for layout.
function isDataTable(element) {
  if (element.localName !== "table") return GRID_ROLES.has(element.role);
  if (element.role === "presentation" || element.role === "none") return false;
  return findHeaderCells(element).length > 1 || !element.querySelector(`${LAYOUT_CONTENT},iframe`);
}

// Return the rendered cells of each row if `element` is a data table, else null.
function findDataRows(element, style) {
  if (!isDataTable(element)) {
    const rows = findImplicitRows(element, style);
    return rows && [rows.length, rows.flat().length].includes(element.childElementCount) ? rows : null;
  }
  const rows = element.localName === "table" ? element.rows : element.querySelectorAll('[role="row"],tr');
  const getCells = (row) =>
    [...(row.cells ?? row.querySelectorAll(CELL_SELECTOR))].filter((cell) => cell.checkVisibility());
  // The pinned and scrolling parts of a grid row have the same index.
  const rowParts = [...groupBy(rows, (row) => row.ariaRowIndex ?? row).values()];
  const cellLists = rowParts.map((parts) => parts.flatMap(getCells)).filter((cells) => cells.length);
  return cellLists.length
    ? cellLists.map((cells) => cells.sort((first, second) => first.ariaColIndex - second.ariaColIndex))
    : null;
}

// Return the document's `lines`, `tables` and filled `fields`, and whether they were truncated at `maxCharacters`.
function readText(maxCharacters) {
  const collector = new TextCollector({ remainingCharacters: maxCharacters, fields: [] });
  if (document.documentElement) collector.visitElement(document.documentElement);
  collector.endLine();
  const { fields, remainingCharacters } = collector.shared;
  return { lines: collector.lines, tables: collector.tables, fields, isTruncated: remainingCharacters <= 0 };
}
