// A Chart.js chart in a figure, with a legend, a note, the page's theme and a keyboard.
'use strict';

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.font.family = 'system-ui, sans-serif';
Chart.defaults.plugins.legend.display = false;
Chart.defaults.plugins.tooltip.displayColors = false;

function axis(title, { ticks, grid, ...rest } = {}) {
  return {
    title: { display: true, text: title, color: () => theme.colour('muted') },
    ticks: { color: () => theme.colour('muted'), maxRotation: 0, autoSkipPadding: 16, ...ticks },
    grid: { color: () => theme.colour('line'), drawBorder: false, ...grid },
    ...rest,
  };
}

// Colours that are functions would be resolved for each of thousands of bars.
function paint(dataset) {
  return Object.assign(dataset, { backgroundColor: theme.colour(dataset.colour), hoverBackgroundColor: theme.colour('text') });
}

class Plot {
  constructor(figure, plugins = []) {
    Object.assign(this, { figure, plugins, stops: [], stop: -1 });
    const label = `${figure.querySelector('h3').textContent}. The left and right arrows read its values.`;
    this.canvas = element('canvas', { tabindex: 0, role: 'application', 'aria-label': label });
    this.legend = element('ul', { class: 'legend' });
    this.readout = element('p', { class: 'readout', 'aria-live': 'polite' });
    this.note = element('p', { class: 'note' });
    figure.append(
      element('p', { class: 'empty' }),
      element('div', { class: 'content' }, this.legend, element('div', { class: 'plot' }, this.canvas), this.readout, this.note));
    onKeys(this.canvas, {
      ArrowLeft: () => this.visit(this.stop - 1),
      ArrowRight: () => this.visit(this.stop + 1),
      Home: () => this.visit(0),
      End: () => this.visit(this.stops.length - 1),
    });
    this.canvas.addEventListener('blur', () => this.highlight([]));
    theme.listeners.push(() => {
      this.chart?.data.datasets.forEach(paint);
      this.chart?.update();
    });
  }

  showNothing(reason) {
    this.chart?.destroy();
    this.chart = null;
    showUnless(this.figure, reason);
  }

  // Each series has a label, a colour's name and data. `describe` gives the lines for one datum,
  // and `stops` are the data that the arrows visit, as {datasetIndex, index}.
  show({ type, series, options, describe, stops, note }) {
    Object.assign(this, { describe, stops, stop: -1 });
    showUnless(this.figure, null);
    this.note.textContent = note;
    this.readout.textContent = '';
    this.legend.replaceChildren(...(series.length < 2 ? [] : series).map(({ label, colour }) => {
      const swatch = element('i');
      swatch.style.background = `var(--${colour})`;
      return element('li', {}, swatch, element('bdi', {}, label));
    }));
    const datasets = series.map(({ colour, data }) => paint({ colour, data }));
    const tooltip = { filter: (_, at) => at === 0, callbacks: { title: () => '', label: describe } };
    this.chart?.destroy();
    this.chart = new Chart(this.canvas, { type, data: { datasets }, options: { ...options, plugins: { tooltip } }, plugins: this.plugins });
  }

  visit(stop) {
    if (this.stops.length === 0) return;
    this.stop = Math.min(Math.max(stop, 0), this.stops.length - 1);
    const { datasetIndex, index } = this.stops[this.stop];
    this.readout.textContent = this.describe({ datasetIndex, dataIndex: index }).join(', ');
    this.highlight([{ datasetIndex, index }]);
  }

  highlight(active) {
    if (!this.chart) return;
    this.chart.setActiveElements(active);
    this.chart.tooltip.setActiveElements(active, { x: 0, y: 0 });
    this.chart.render();
  }
}
