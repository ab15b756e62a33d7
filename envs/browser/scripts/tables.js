// The rows, cells and column headers of HTML tables and ARIA grids. Cells are matched to headers by geometry.

const GRID_ROLES = new Set(["grid", "table", "treegrid"]);
const CELL_ROLES = new Set(["cell", "gridcell", "columnheader", "rowheader"]);
const CELL_SELECTOR = [...CELL_ROLES].map((role) => `[role="${role}"]`).join();
const LAYOUT_CONTENT = "table,h1,h2,h3,h4,nav,fieldset";
const MAX_HEADERLESS_ROW_HEIGHT = 160;
const MAX_HEADER_ROWS = 3;
const MIN_IMPLICIT_COLUMNS = 3;
const MAX_IMPLICIT_HEADER_HEIGHT = 80;
const MAX_COLUMN_OFFSET = 4;

const getHorizontalOverlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left);
const sharesColumn = (a, b) => getHorizontalOverlap(a, b) > Math.min(a.width, b.width) / 2;

function isStyledAsHeader(cell) {
  return cell.localName === "th" || /head/i.test(cell.className) || Number(getComputedStyle(cell).fontWeight) >= 600;
}

function isHeaderRow(row) {
  const cells = [...row.cells];
  if (cells.length < 2) return false;
  if (cells.every((cell) => cell.localName === "th")) return true;
  const labelled = cells.filter((cell) => cell.textContent.trim());
  if (labelled.length < 2 || row.querySelector("table,textarea,select,input:not([type=checkbox],[type=hidden])"))
    return false;
  const isLabelValueRow = cells[0].localName === "th" && cells[1].localName === "td";
  return !isLabelValueRow && labelled.every((cell) => isStyledAsHeader(cell) && !cell.textContent.trim().endsWith(":"));
}

function findHeaderCells(element) {
  if (element.localName !== "table") return [...element.querySelectorAll('[role="columnheader"],thead th')];
  const headRows = [...(element.tHead?.rows ?? [])].filter((row) => row.cells.length > 1);
  if (headRows.length) return headRows.slice(0, MAX_HEADER_ROWS).flatMap((row) => [...row.cells]);
  const first = element.rows[element.rows[0]?.cells.length === 1 ? 1 : 0]; // a title row may precede the headers
  return first && isHeaderRow(first) ? [...first.cells] : findDetachedHeaderCells(element);
}

// Return the header cells of the preceding table if it has no data rows, as in a table with a fixed header.
function findDetachedHeaderCells(element) {
  const header = wrapForm(getParent(element).previousElementSibling)?.querySelector(
    ":scope > table,:scope > * > table",
  );
  return header?.tHead && header.rows.length === header.tHead.rows.length ? findHeaderCells(header) : [];
}

function isImplicitHeaderRow(cells) {
  const isHeader = (cell) =>
    cell.textContent.trim() && (isStyledAsHeader(cell) || /head/i.test(getParent(cell).className));
  if (
    !cells.every(isHeader) ||
    cells.some((cell) => cell.matches(CONTROL_SELECTOR) || cell.querySelector(`${LAYOUT_CONTENT},input,p`))
  )
    return false;
  const rects = cells.map((cell) => cell.getBoundingClientRect());
  return rects.every((rect) => rect.height <= MAX_IMPLICIT_HEADER_HEIGHT && rect.top < rects[0].bottom);
}

// Return the cells of each row if `element` is laid out as a table with a header row but has no roles. Else null.
// Its children are either rows with aligned children, or the cells of a CSS grid.
function findImplicitRows(element, style) {
  if (element.childElementCount < 2 || TABLE_PARTS.includes(element.localName)) return null;
  const getCells = (row) => [...row.children].map(wrapForm);
  const trackCount = style.display === "grid" ? style.gridTemplateColumns.split(" ").length : 0;
  if (
    trackCount >= MIN_IMPLICIT_COLUMNS &&
    element.childElementCount % trackCount === 0 &&
    element.childElementCount > trackCount
  ) {
    const cells = getCells(element);
    if (
      !isImplicitHeaderRow(cells.slice(0, trackCount)) ||
      isImplicitHeaderRow(cells.slice(trackCount, 2 * trackCount))
    )
      return null;
    return [...groupBy(cells, (_, index) => Math.floor(index / trackCount)).values()];
  }
  const header = wrapForm(element.firstElementChild);
  const columnCount = header.childElementCount;
  if (columnCount < MIN_IMPLICIT_COLUMNS || wrapForm(header.nextElementSibling).childElementCount !== columnCount)
    return null;
  const headerCells = getCells(header);
  if (!isImplicitHeaderRow(headerCells)) return null;
  const rows = getCells(element)
    .map(getCells)
    .filter((cells) => cells.length === columnCount);
  const isAligned = (cell, index) =>
    Math.abs(cell.getBoundingClientRect().left - headerCells[index].getBoundingClientRect().left) <= MAX_COLUMN_OFFSET;
  return rows[1].every(isAligned) ? rows : null;
}

class Table {
  rows = new Map();
  implicitRows = new Map(); // cell -> row, in a table without roles

  constructor(headerCells, implicitRows = []) {
    this.headerCells = new Set(headerCells);
    const headers = [...this.headerCells]
      .map((cell) => ({ cell, rect: cell.getBoundingClientRect() }))
      .filter(({ rect }) => rect.width > 1 && getHorizontalOverlap(rect, getViewport()) > 1)
      .map(({ cell, rect }) => ({
        rect,
        name: normalizeText(getContentText(cell)) || normalizeText(cell.ariaLabel || cell.title),
      }));
    // Of stacked headers, the lowest that has a name describes the column.
    const supersedes = (other, header) =>
      other !== header &&
      sharesColumn(other.rect, header.rect) &&
      (Boolean(other.name) === Boolean(header.name) ? other.rect.top > header.rect.top : Boolean(other.name));
    const columns = headers.filter((header) => !headers.some((other) => supersedes(other, header)));
    this.columns = columns.length > 1 ? columns : [];
    for (const cells of implicitRows) {
      const row = { columnCount: this.columns.length };
      for (const cell of cells) this.implicitRows.set(cell, row);
    }
  }

  // Return the data row of `element`, or null for a layout row. The pinned and scrolling parts of a grid row are one row.
  getRow(element, rect) {
    if (!this.columns.length) {
      const isTooSmall = element.localName === "tr" && element.cells.length < 2;
      if (isTooSmall || rect.height > MAX_HEADERLESS_ROW_HEIGHT || element.querySelector(LAYOUT_CONTENT)) return null;
    }
    const isHeader = this.headerCells.has(element.firstElementChild);
    const key = element.localName === "tr" || !rect.height ? element : `${isHeader} ${Math.round(rect.top)}`;
    if (!this.rows.has(key)) this.rows.set(key, { columnCount: this.columns.length });
    return this.rows.get(key);
  }

  getCell(element, rect) {
    const matches = this.columns.filter((column) => sharesColumn(column.rect, rect));
    if (!matches.length || matches.length === this.columns.length) return { element, index: null, header: "" };
    const header = this.headerCells.has(element) ? "" : matches[0].name;
    return { element, index: this.columns.indexOf(matches[0]), header };
  }
}

// Return the `{ table, row, cell }` that an element's content belongs to, given its parent's. Null outside tables.
function getTablePosition(element, rect, style, outer) {
  const tag = element.localName;
  const role = element.getAttribute("role");
  if (tag === "table" && (role === "presentation" || role === "none")) return outer?.cell ? outer : null;
  if (tag === "table" || GRID_ROLES.has(role)) {
    const inner = new Table(findHeaderCells(element));
    const isPartOfOuter = !inner.columns.length && outer?.table.columns.length;
    return isPartOfOuter ? outer : { table: inner };
  }
  if (!outer) {
    const rows = findImplicitRows(element, style);
    return rows && { table: new Table(rows[0], rows) };
  }
  if (outer.cell) return outer;
  const { table } = outer;
  if (table.implicitRows.has(element))
    return { table, row: table.implicitRows.get(element), cell: table.getCell(element, rect) };
  if (tag === "tr" || role === "row") return { table, row: table.getRow(element, rect) };
  const isCell = tag === "td" || tag === "th" || CELL_ROLES.has(role);
  return isCell && outer.row ? { ...outer, cell: table.getCell(element, rect) } : outer;
}

// Return `items`, with those of each data row adjacent and in column order.
function groupByRow(items) {
  const groups = groupBy(items, (item) => item.position?.row ?? item);
  return [...groups.values()].flatMap((group) => {
    const hasColumns = group.length > 1 && group.every((item) => Number.isInteger(item.position.cell?.index));
    return hasColumns ? group.sort((a, b) => a.position.cell.index - b.position.cell.index) : group;
  });
}
