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

  centreOn(middle, wanted) {
    const width = Math.min(Math.max(Math.round(wanted), TimeWindow.narrowest), this.length);
    this.from = Math.min(Math.max(Math.round(middle - width / 2), 0), this.length - width);
    this.until = this.from + width;
    for (const listener of this.listeners) listener();
  }

  reset() { this.centreOn(0, this.length); }
}

class TimePlot extends Plot {
  constructor(figure, view) {
    super(figure, [{ id: 'bands', beforeDatasetsDraw: () => this.drawBands() }]);
    Object.assign(this, { view, gaps: [], drag: null });
    const zoom = (factor) => view.centreOn(this.stops[this.stop]?.at ?? view.from + view.width / 2, view.width * factor);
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

  followDrags() {
    this.canvas.addEventListener('pointerdown', (event) => {
      if (event.button !== 0) return;
      this.drag = [event.offsetX, event.offsetX];
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener('pointermove', (event) => {
      if (!this.drag) return;
      this.drag[1] = event.offsetX;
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

  drawBands() {
    const { ctx, chartArea: { left, top, width, height }, scales } = Chart.getChart(this.canvas);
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
  showOverTime({ y, gaps, notes, options, ...rest }) {
    const { from, until, width, isZoomed } = this.view;
    this.gaps = gaps.filter((gap) => gap.until >= from && gap.from <= until);
    const gapNote = `Red bands are gaps, where the stream was full: ${countOf(sumOf(this.gaps, (gap) => gap.events), 'event')} in the counts could not be drawn.`;
    const decimals = Math.max(0, Math.ceil(-Math.log10(width / 1e9 / 10)));
    const x = axis('Time since the start', {
      type: 'linear', min: from, max: until, offset: false, stacked: y.stacked,
      grid: { offset: false },
      ticks: { includeBounds: false, maxTicksLimit: 11, callback: (ns) => formatMoment(ns, decimals) },
    });
    // Axes of one width put the same moment at the same place in every plot.
    const scales = { x, y: { ...y, beginAtZero: true, afterFit: (scale) => { scale.width = 76; } } };
    const layout = { autoPadding: false, padding: { top: 6, right: 6 } };
    setUsable(this.resetButton, isZoomed);
    const note = [this.gaps.length > 0 && gapNote, ...notes].filter(Boolean).join(' ');
    this.show({ ...rest, note, options: { ...options, layout, parsing: false, scales } });
  }
}
