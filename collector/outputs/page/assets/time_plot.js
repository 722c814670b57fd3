// Plots over time, which zoom together and show where the stream of events had gaps.
'use strict';

// The stretch of the report that every time plot shows.
class TimeWindow {
  static narrowest = 1e6;

  constructor(length) {
    this.length = Math.max(length, TimeWindow.narrowest);
    Object.assign(this, { from: 0, until: this.length, listeners: [] });
  }

  get width() { return this.until - this.from; }
  get isZoomed() { return this.width < this.length; }

  contains(moment) { return moment >= this.from && moment <= this.until; }

  centreOn(middle, wanted) {
    const width = Math.min(Math.max(Math.round(wanted), TimeWindow.narrowest), this.length);
    this.from = Math.min(Math.max(Math.round(middle - width / 2), 0), this.length - width);
    this.until = this.from + width;
    for (const listener of this.listeners) listener();
  }

  reset() { this.centreOn(0, this.length); }
}

// The least round length of time that is at least `least`. Clocks count in sixties, so from ten
// seconds on the round lengths are not powers of ten.
function roundStep(least) {
  const day = 86400e9;
  const scaled = (unit, steps) => steps.map((step) => step * unit);
  const decimal = (unit) => scaled(unit * 10 ** Math.floor(Math.log10(least / unit)), [1, 2, 5, 10]);
  const steps = least <= 10e9 ? decimal(1) : least > day ? decimal(day)
    : [15e9, 30e9, ...scaled(60e9, [1, 2, 5, 10, 15, 30]), ...scaled(3600e9, [1, 2, 3, 6, 12, 24])];
  return steps.find((step) => step >= least);
}

function timeAxis({ from, until, width }, stacked) {
  const step = roundStep(width / 10);
  const first = Math.ceil(from / step);
  const ticks = Array.from({ length: Math.floor(until / step) - first + 1 }, (_, at) => (first + at) * step);
  return axis('Time since the start', {
    type: 'linear', min: from, max: until, offset: false, stacked,
    grid: { offset: false },
    afterBuildTicks: (scale) => { scale.ticks = ticks.map((value) => ({ value })); },
    ticks: { callback: (ns) => formatRoundMoment(ns, step) },
  });
}

// A stop for each datum that is in view, in the order of time.
function stopsOf(series, view) {
  return series.flatMap(({ data }, datasetIndex) => data.map(({ x }, index) => ({ datasetIndex, index, at: x })))
    .filter(({ at }) => view.contains(at)).sort((a, b) => a.at - b.at);
}

class TimePlot extends Plot {
  constructor(figure, view) {
    super(figure, [{ id: 'bands', beforeDatasetsDraw: () => this.drawBackground() }]);
    Object.assign(this, { view, gaps: [], drag: null, chosenAt: null });
    const zoom = (factor) => view.centreOn(this.chosenAt ?? view.from + view.width / 2, view.width * factor);
    const pan = (by) => view.centreOn(view.from + view.width * (0.5 + by), view.width);
    this.resetButton = button('Reset zoom', () => view.reset());
    figure.querySelector('figcaption').append(element('div', { class: 'controls' }, this.resetButton));
    onKeys(this.canvas, {
      '+': () => zoom(0.5),
      '=': () => zoom(0.5),
      '-': () => zoom(2),
      PageUp: () => pan(-0.5),
      PageDown: () => pan(0.5),
      Escape: () => view.reset(),
    });
    this.followDrags();
  }

  // The chosen moment outlives the stops, which are made anew at each zoom.
  visit(stop) {
    super.visit(stop);
    this.chosenAt = this.stops[this.stop]?.at ?? null;
  }

  visitMoment(moment) {
    const distance = (stop) => Math.abs(this.stops[stop].at - moment);
    super.visit(this.stops.reduce((nearest, _, stop) => (distance(stop) < distance(nearest) ? stop : nearest), 0));
    this.chosenAt = moment;
  }

  followDrags() {
    const withinAxis = ({ offsetX }) => Math.min(Math.max(offsetX, this.chart.chartArea.left), this.chart.chartArea.right);
    this.canvas.addEventListener('pointerdown', (event) => {
      if (event.button !== 0) return;
      this.drag = [withinAxis(event), withinAxis(event)];
      this.chosenAt = null;
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener('pointermove', (event) => {
      if (!this.drag) return;
      this.drag[1] = withinAxis(event);
      this.chart.draw();
    });
    const finish = (event) => {
      const pixels = this.drag;
      if (!pixels) return;
      this.drag = null;
      this.chart.draw();
      if (event.type === 'pointercancel' || Math.abs(pixels[1] - pixels[0]) < 5) return;
      const [a, b] = pixels.map((pixel) => this.chart.scales.x.getValueForPixel(pixel));
      this.view.centreOn((a + b) / 2, Math.abs(b - a));
    };
    this.canvas.addEventListener('pointerup', finish);
    this.canvas.addEventListener('pointercancel', finish);
  }

  drawBackground() {
    const { ctx, chartArea, scales } = Chart.getChart(this.canvas);
    this.drawBands(ctx, scales, chartArea);
    ctx.save();
    this.decorate?.(ctx, scales, chartArea);
    ctx.restore();
  }

  drawBands(ctx, scales, { left, top, width, height }) {
    ctx.save();
    ctx.beginPath();
    ctx.rect(left, top, width, height);
    ctx.clip();
    // As one path, so that the gaps of many processes are no darker than one's.
    ctx.beginPath();
    for (const gap of this.gaps) {
      const from = scales.x.getPixelForValue(gap.from);
      ctx.rect(from, top, Math.max(scales.x.getPixelForValue(gap.until) - from, 2), height);
    }
    ctx.globalAlpha = 0.22;
    ctx.fillStyle = theme.colour('bad');
    ctx.fill();
    if (this.drag) {
      ctx.fillStyle = theme.colour('accent');
      ctx.fillRect(this.drag[0], top, this.drag[1] - this.drag[0], height);
    }
    ctx.restore();
  }

  // As Plot.show. `y` is the upright axis, and each stop has its time as `at`.
  // `decorate(pen, scales, area)` draws whatever lies under the data.
  showOverTime({ y, gaps, notes, options, decorate, ...rest }) {
    const { from, until, isZoomed } = this.view;
    this.decorate = decorate;
    this.gaps = gaps.filter((gap) => gap.until >= from && gap.from <= until);
    const gapNote = `Red bands are gaps, where the stream was full: ${countOf(sumOf(this.gaps, (gap) => gap.events), 'event')} in the counts could not be drawn.`;
    const x = timeAxis(this.view, y.stacked);
    // Axes of one width put the same moment at the same place in every plot.
    const scales = { x, y: { ...y, beginAtZero: true, afterFit: (scale) => { scale.width = 76; } } };
    const layout = { autoPadding: false, padding: { top: 8, right: 10 } };
    setUsable(this.resetButton, isZoomed);
    const note = [this.gaps.length > 0 && gapNote, ...notes].filter(Boolean).join(' ');
    this.show({ ...rest, note, options: { ...options, layout, parsing: false, scales } });
    const keepsChoice = this.chosenAt !== null && this.view.contains(this.chosenAt) && document.activeElement === this.canvas;
    if (keepsChoice) this.visitMoment(this.chosenAt);
    else this.chosenAt = null;
  }
}
