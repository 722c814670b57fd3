// Draws a CallTree with callers on top, and lets the pointer or the keyboard zoom and search it.
'use strict';

// A frame gives up its file and line, then its package and its class, before any of its own name.
// One in brackets is not code, and has no such parts.
function fitName(name, room, isMethod) {
  const isCode = isMethod && !name.startsWith('[');
  let fitted = isCode && name.length > room ? name.replace(/(?<=.) \(.*\)$/, '') : name;
  while (isCode && fitted.length > room) {
    const shorter = fitted.replace(/^.+?(?:\.|::|[#/])(?=.)/, '');
    if (shorter === fitted) break;
    fitted = shorter;
  }
  return fitted.length <= room ? fitted : `${fitted.slice(0, room - 1)}…`;
}

class FlameGraph {
  static rowHeight = 20;
  static maxRows = 300;  // a browser refuses a canvas that is much taller
  static colours = ['frame-0', 'frame-1', 'frame-2', 'frame-3', 'frame-4'];
  static callersAtFirst = 12;  // above the zoomed frame
  static maxCallers = 200;

  constructor(figure) {
    this.canvas = figure.querySelector('canvas');
    this.readout = figure.querySelector('.readout');
    this.searchBox = byId('flame-search');
    this.weightChoice = byId('flame-weight');
    this.moreCallers = byId('flame-callers');

    this.canvas.addEventListener('pointermove', (event) => this.describe(this.frameAt(event) ?? this.current));
    this.canvas.addEventListener('pointerleave', () => this.describe(this.current));
    this.canvas.addEventListener('click', (event) => this.zoomTo(this.frameAt(event) ?? this.zoomed));
    onKeys(this.canvas, {
      ArrowUp: () => this.moveTo(Math.max(this.tree.caller[this.current], 0)),
      ArrowDown: () => this.moveTo(this.tree.callees(this.current, this.weight)[0] ?? this.current),
      ArrowLeft: () => this.moveSideways(-1),
      ArrowRight: () => this.moveSideways(1),
      Enter: () => this.zoomTo(this.current),
      ' ': () => this.zoomTo(this.current),
      Escape: () => this.zoomTo(0),
      '/': () => this.searchBox.focus(),
      n: () => this.visitMatch(1),
      N: () => this.visitMatch(-1),
    });
    onKeys(this.searchBox, { Enter: () => { this.visitMatch(1); this.canvas.focus(); } });
    this.searchBox.addEventListener('input', () => { this.exactName = null; this.search(); this.draw(); });
    this.weightChoice.addEventListener('change', () => { this.search(); this.zoomTo(0); });
    byId('flame-reset').addEventListener('click', () => this.zoomTo(0));
    this.moreCallers.addEventListener('click', () => this.showMoreCallers());
    new ResizeObserver(() => this.canvas.clientWidth !== this.width && requestAnimationFrame(() => this.draw())).observe(this.canvas);
    theme.listeners.push(() => this.draw());
  }

  get weight() { return this.weightChoice.value; }

  get measure() { return this.weight === 'time' ? 'time' : `${this.noun}s`; }

  // A tree of null shows nothing. `noun` is what the tree counts.
  show(tree, noun) {
    this.tree = tree;
    if (!tree) return;
    const [byTime, byCount] = this.weightChoice.options;
    byTime.disabled = tree.total.time[0] === 0;
    byCount.textContent = tree.isOfCalls ? 'Calls' : 'Count';
    if (byTime.disabled || noun !== this.noun) this.weightChoice.value = byTime.disabled ? 'calls' : 'time';
    this.noun = noun;
    this.search();
    this.zoomTo(0);
  }

  find(method) {
    if (!this.tree) return;
    this.searchBox.value = this.exactName = method;
    this.search();
    this.zoomTo(0);
    this.visitMatch(1);
    this.canvas.closest('figure').scrollIntoView();
    this.canvas.focus({ preventScroll: true });
  }

  search() {
    const text = this.searchBox.value.trim().toLowerCase();
    const passes = this.exactName ? (name) => name === this.exactName : (name) => name.toLowerCase().includes(text);
    const { frames, covered } = text ? this.tree.search(passes, this.weight) : { frames: [] };
    Object.assign(this, { matches: frames, matchSet: text ? new Set(frames) : null, match: -1 });
    const share = () => `${formatShare(covered / this.tree.total[this.weight][0])} of the ${this.measure}`;
    byId('flame-matches').textContent = !text ? '' : frames.length === 0 ? 'No frame matches.'
      : `${countOf(frames.length, 'frame matches', 'frames match')}, with ${share()}. Enter goes to the widest.`;
  }

  visitMatch(step) {
    const count = this.matches.length;
    if (count === 0) return;
    this.match = (Math.max(this.match, step < 0 ? 0 : -1) + step + count) % count;
    this.moveTo(this.matches[this.match]);
  }

  // Along the row as it is drawn, or else among the caller's callees that are too thin to draw.
  moveSideways(step) {
    const { tree, current } = this;
    if (current === 0) return;
    const siblings = tree.callees(tree.caller[current], this.weight);
    const sibling = siblings[siblings.indexOf(current) + step];
    const row = this.rows[tree.depth[current] - this.topDepth];
    const neighbour = row[row.findIndex((box) => box.frame === current) + step];
    this.moveTo(sibling ?? neighbour?.frame ?? current);
  }

  zoomTo(frame) {
    this.zoomed = frame;
    this.callersShown = FlameGraph.callersAtFirst;
    this.moveTo(frame);
  }

  // If there are more callers than a canvas can hold, this zooms out to the highest that is shown.
  showMoreCallers() {
    if (this.callersShown === FlameGraph.maxCallers) this.zoomed = this.current = this.rows[0][0].frame;
    this.callersShown = FlameGraph.maxCallers;
    this.draw();
    this.describe(this.current);
    this.canvas.parentElement.scrollTop = 0;
    this.canvas.focus({ preventScroll: true });
  }

  // Zooms out or in as far as it takes for the frame to be seen.
  moveTo(frame) {
    const { tree } = this;
    const total = tree.total[this.weight];
    while (!tree.contains(this.zoomed, frame)) this.zoomed = tree.caller[this.zoomed];
    const isSeenFrom = (top) => total[frame] * this.canvas.clientWidth >= 3 * total[top] &&
      tree.depth[frame] - tree.depth[top] < FlameGraph.maxRows;
    if (frame !== this.zoomed && !isSeenFrom(this.zoomed)) {
      this.zoomed = frame;
      while (isSeenFrom(tree.caller[this.zoomed])) this.zoomed = tree.caller[this.zoomed];
    }
    this.current = frame;
    this.draw();
    this.describe(frame);

    const scroller = this.canvas.parentElement;
    const top = (tree.depth[frame] - this.topDepth) * FlameGraph.rowHeight;
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + 3 * FlameGraph.rowHeight - scroller.clientHeight));
  }

  frameAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor(offsetY / FlameGraph.rowHeight)];
    return row?.find(({ left, width }) => offsetX >= left && offsetX < left + width)?.frame;
  }

  describe(frame) {
    const { total, self, names, isMethod } = this.tree;
    const share = formatShare(total[this.weight][frame] / (total[this.weight][0] || 1));
    const time = total.time[0] === 0 && !this.tree.isOfCalls ? '' : `, ${formatTime(total.time[frame])} in all`;
    const facts = isMethod[frame] && this.tree.isOfCalls
      ? `${countOf(self.calls[frame], 'call')} by this path${time}, ${formatTime(self.time[frame])} in itself`
      : countOf(total.calls[frame], this.noun) + time;
    this.readout.replaceChildren(element('bdi', { class: 'name' }, names[frame]), `\n${share} of the ${this.measure}: ${facts}`);
  }

  layOut() {
    const { tree, zoomed, weight } = this;
    const total = tree.total[weight];
    const scale = this.width / (total[zoomed] || 1);
    // The rows above the outermost method name the process, and are not callers.
    const outermost = tree.isMethod[1] ? 1 : 2;
    this.hiddenCallers = Math.max(tree.depth[zoomed] - this.callersShown - outermost, 0);
    this.topDepth = this.hiddenCallers === 0 ? 0 : outermost + this.hiddenCallers;
    this.rows = [];
    for (let frame = zoomed; frame >= 0 && tree.depth[frame] >= this.topDepth; frame = tree.caller[frame]) {
      this.rows.unshift([{ frame, left: 0, width: this.width }]);
    }
    for (let below = 1; below < FlameGraph.maxRows; ++below) {
      const row = [];
      for (let { frame: caller, left } of this.rows.at(-1)) {
        for (const frame of tree.callees(caller, weight)) {
          const width = total[frame] * scale;
          if (width < 0.5) break;
          row.push({ frame, left, width });
          left += width;
        }
      }
      if (row.length === 0) break;
      this.rows.push(row);
    }
  }

  colourOf(frame) {
    if (this.matchSet) return this.matchSet.has(frame) ? 'frame-match' : 'frame-plain';
    if (!this.tree.isMethod[frame] || frame < this.zoomed) return 'frame-plain';
    const name = this.tree.names[frame];
    if (!this.tree.isOfCalls && this.tree.end[frame] === frame + 1) return 'frame-event';
    // By the end of its name, so that a method has one colour everywhere.
    let hash = name.length;
    for (let at = Math.max(name.length - 4, 0); at < name.length; ++at) hash = hash * 31 + name.charCodeAt(at);
    return FlameGraph.colours[hash % FlameGraph.colours.length];
  }

  draw() {
    this.width = this.canvas.clientWidth;
    if (!this.tree) return;
    this.layOut();
    setUsable(byId('flame-reset'), this.zoomed !== 0);
    this.moreCallers.hidden = this.hiddenCallers === 0;
    this.moreCallers.textContent = `${countOf(this.hiddenCallers, 'more caller')} above`;
    const isCut = this.rows.at(-1).some(({ frame }) => this.tree.depth[frame] - this.tree.depth[this.zoomed] === FlameGraph.maxRows - 1 && this.tree.end[frame] > frame + 1);
    byId('flame-depth').textContent = isCut ? 'The graph goes on below its last row. Zoom to a deep frame for the rest.' : '';
    const { rowHeight } = FlameGraph;
    const height = this.rows.length * rowHeight;
    this.canvas.style.height = `${height}px`;
    this.canvas.width = Math.round(this.width * devicePixelRatio);
    this.canvas.height = Math.round(height * devicePixelRatio);
    const pen = this.canvas.getContext('2d');
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `12px ${getComputedStyle(this.canvas).getPropertyValue('--mono')}`;
    pen.textBaseline = 'middle';
    pen.strokeStyle = theme.colour('text');
    pen.lineWidth = 2;
    const letterWidth = pen.measureText('m').width;

    this.rows.forEach((row, place) => {
      const top = place * rowHeight;
      for (const { frame, left, width } of row) {
        pen.fillStyle = theme.colour(this.colourOf(frame));
        pen.fillRect(left, top, width > 2 ? width - 1 : width, rowHeight - 1);
        if (frame === this.current && frame !== 0) pen.strokeRect(left + 1, top + 1, Math.max(width - 3, 1), rowHeight - 3);
        const room = Math.floor((width - 8) / letterWidth);
        if (room < 4) continue;
        pen.fillStyle = theme.colour('text');
        pen.fillText(fitName(this.tree.names[frame], room, this.tree.isMethod[frame]), left + 4, top + rowHeight / 2, width - 8);
      }
    });
  }
}
