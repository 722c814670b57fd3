// A table that sorts, filters and shows one page of its rows at a time.
'use strict';

const numberColumn = (title, value, format, more = {}) => ({ title, kind: 'number', value, format, ...more });

const noticeColumns = [
  { title: 'Code', kind: 'word', value: (notice) => notice.code },
  { title: 'PID', kind: 'text', value: (notice) => notice.pids.join(', ') || null, optional: true },
  { title: 'Text', kind: 'text', value: (notice) => notice.text },
];

// A column has a title, a kind (number, word, text or name) and value(row), which is null where a
// row has none. The filter reads the columns that are not numbers. A column may also have:
//   format(value, row)  the cell's text
//   style(row)          the cell's class
//   mark(row)           an element that stands before the text
//   open(row)           what a click on the text does
//   expand(row)         the elements that a click on the text shows under the row
//   hint                the header's tooltip
//   optional            hides the column while no row has a value
class Table {
  constructor(container, { title, columns, sortBy, pageSize = 20, empty, hasFilter = true }) {
    Object.assign(this, { columns, pageSize, hasFilter, expanded: new Set(), emptyText: empty, rows: [], page: 0 });
    this.sortColumn = columns.find((column) => column.title === sortBy);
    this.descending = this.sortColumn?.kind === 'number';

    this.filter = element('input', { type: 'search', autocomplete: 'off', placeholder: 'Filter', 'aria-label': `Filter: ${title}` });
    this.filter.addEventListener('input', () => this.applyFilter());
    this.headers = new Map(columns.map((column) => [column, this.makeHeader(column)]));
    this.body = element('tbody');
    this.position = element('span', { class: 'muted', role: 'status' });
    this.previous = button('Previous', () => this.turnTo(this.page - 1));
    this.next = button('Next', () => this.turnTo(this.page + 1));
    this.turners = element('div', { class: 'controls' }, this.previous, this.next);
    const head = element('thead', {}, element('tr', {}, ...this.headers.values()));
    this.scroller = element('div', { class: 'scroller', tabindex: 0, role: 'group', 'aria-label': title },
      element('table', { 'aria-label': title }, head, this.body));
    this.note = element('p', { class: 'note' });
    this.pager = element('div', { class: 'pager' }, this.position, this.turners);
    this.container = container;
    container.append(
      element('div', { class: 'heading' }, element('h3', {}, title), this.filter),
      element('p', { class: 'empty' }),
      element('div', { class: 'content' }, this.scroller, this.pager, this.note));
    new ResizeObserver(() => this.scroller.clientWidth !== this.fittedWidth && requestAnimationFrame(() => this.fit())).observe(this.scroller);
  }

  makeHeader(column) {
    const sort = () => {
      this.descending = column === this.sortColumn ? !this.descending : column.kind === 'number';
      this.sortColumn = column;
      this.sort();
    };
    return element('th', { scope: 'col', class: column.kind },
      button(column.title, sort, column.hint ? { title: column.hint } : {}));
  }

  show(rows, empty = this.emptyText, note = '') {
    this.rows = rows;
    this.note.textContent = note;
    this.pager.hidden = this.filter.hidden = !showUnless(this.container, rows.length === 0 ? empty : null) || !this.hasFilter;
    this.shown = this.columns.filter((column) => !column.optional || rows.some((row) => column.value(row) !== null));
    for (const [column, header] of this.headers) header.hidden = !this.shown.includes(column);
    this.sort();
  }

  // Turns to the row's page, marks it, opens what lies under it, and brings it into view.
  reveal(row) {
    this.filter.value = '';
    this.applyFilter();
    this.revealed = row;
    this.expanded.add(row);
    this.turnTo(Math.floor(this.matching.indexOf(row) / this.pageSize));
    const line = this.body.querySelector('.revealed');
    line.tabIndex = -1;
    line.scrollIntoView({ block: 'center' });
    line.focus({ preventScroll: true });
  }

  // A table that is too wide would part a name from its figures. Each row then becomes a block.
  fit() {
    const { scroller } = this;
    scroller.classList.remove('blocks');
    scroller.classList.toggle('blocks', scroller.scrollWidth > scroller.clientWidth);
    this.fittedWidth = scroller.clientWidth;
  }

  // Rows without a value come last, in either direction.
  sort() {
    for (const [column, header] of this.headers) {
      header.ariaSort = column !== this.sortColumn ? null : this.descending ? 'descending' : 'ascending';
    }
    const keyed = this.rows.map((row) => ({ row, key: this.sortColumn?.value(row) ?? null }));
    const sign = this.descending ? -1 : 1;
    keyed.sort(({ key: a }, { key: b }) => {
      if (a === b) return 0;
      if (a === null || b === null) return a === null ? 1 : -1;
      return a < b ? -sign : sign;
    });
    this.sorted = keyed.map(({ row }) => row);
    this.searchable = null;
    this.applyFilter();
  }

  applyFilter() {
    const words = this.filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    this.matching = this.sorted;
    if (words.length > 0) {
      const columns = this.shown.filter((column) => column.kind !== 'number');
      this.searchable ??= this.sorted.map((row) => columns.map((column) => column.value(row)).join(' ').toLowerCase());
      this.matching = this.sorted.filter((_, at) => words.every((word) => this.searchable[at].includes(word)));
    }
    this.turnTo(0);
  }

  turnTo(page) {
    const lastPage = Math.max(0, Math.ceil(this.matching.length / this.pageSize) - 1);
    this.page = Math.min(Math.max(page, 0), lastPage);
    const first = this.page * this.pageSize;
    const rows = this.matching.slice(first, first + this.pageSize);
    this.body.replaceChildren(...rows.flatMap((row) => this.makeLines(row)));

    const range = lastPage === 0 ? '' : `${formatCount(first + 1)}–${formatCount(first + rows.length)} of `;
    const whole = this.matching === this.sorted ? '' : `, filtered from ${formatCount(this.rows.length)}`;
    this.position.textContent = rows.length === 0 ? 'No row matches the filter.' : range + countOf(this.matching.length, 'row') + whole;
    this.turners.hidden = lastPage === 0;
    setUsable(this.previous, this.page > 0);
    setUsable(this.next, this.page < lastPage);
    this.fit();
  }

  // The row, and what lies under it if that is open.
  makeLines(row) {
    const line = element('tr', row === this.revealed ? { class: 'revealed' } : {}, ...this.shown.map((column) => this.makeCell(column, row)));
    return this.expanded.has(row) ? [line, ...this.makeDetails(row)] : [line];
  }

  makeDetails(row) {
    return this.shown.filter((column) => column.expand && column.value(row) !== null)
      .map((column) => element('tr', { class: 'details' }, element('td', { colspan: this.shown.length }, ...column.expand(row))));
  }

  makeExpander(text, row) {
    const expander = button(text, () => {
      const line = expander.closest('tr');
      if (this.expanded.delete(row)) {
        line.nextElementSibling.remove();
      } else {
        this.expanded.add(row);
        line.after(...this.makeDetails(row));
      }
      expander.ariaExpanded = this.expanded.has(row);
    }, { class: 'link', 'aria-expanded': this.expanded.has(row) });
    return expander;
  }

  makeCell(column, row) {
    const value = column.value(row);
    const cell = element('td', { class: `${column.kind} ${column.style?.(row) ?? ''}`, 'data-title': column.title });
    if (value === null) {
      cell.classList.add('none');
      cell.append(column.kind === 'number' ? '–' : '');
      return cell;
    }
    const text = column.format ? column.format(value, row) : String(value);
    if (column.mark) cell.append(column.mark(row));
    cell.append(column.expand ? this.makeExpander(text, row) : column.open ? button(text, () => column.open(row), { class: 'link' }) : text);
    return cell;
  }
}
