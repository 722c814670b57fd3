// A Chart.js chart in a figure, with a legend, a note, the page's theme and a keyboard.
'use strict';

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.font.family = 'system-ui, sans-serif';
Chart.defaults.plugins.legend.display = false;
Chart.defaults.plugins.tooltip.displayColors = false;

function axis(title, { ticks, grid, ...rest } = {}) {
  return {
    title: { display: title !== '', text: title, color: () => theme.colour('muted') },
    ticks: { color: () => theme.colour('muted'), maxRotation: 0, autoSkipPadding: 16, ...ticks },
    grid: { color: () => theme.colour('line'), drawBorder: false, ...grid },
    ...rest,
  };
}

// Colours that are functions would be resolved for each of thousands of bars.
function paint(dataset) {
  const colour = theme.colour(dataset.colour);
  return Object.assign(dataset, { backgroundColor: colour, borderColor: colour, hoverBackgroundColor: theme.colour('text') });
}

class Plot {
  constructor(figure, plugins = []) {
    Object.assign(this, { figure, plugins, stops: [], stop: -1 });
    this.canvas = element('canvas', { tabindex: 0, role: 'application' });
    this.rename(figure.querySelector('h3').textContent);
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

  rename(title) {
    this.figure.querySelector('h3').textContent = title;
    this.canvas.ariaLabel = `${title}. The left and right arrows read its values.`;
  }

  showNothing(reason) {
    this.chart?.destroy();
    this.chart = null;
    showUnless(this.figure, reason);
  }

  // Each series has a label, a colour's name and data, and may have a `style` for Chart.js. `keys`
  // are further entries of the legend. `describe` gives the lines for one datum, and `stops` are the
  // data that the arrows visit, as {datasetIndex, index}. `help` is a note that is not printed.
  show({ type, series, keys = [], options, describe, stops, note, help }) {
    Object.assign(this, { describe, stops, stop: -1 });
    showUnless(this.figure, null);
    this.note.textContent = note;
    if (help) this.note.append(element('span', { class: 'help' }, ` ${help}`));
    this.readout.textContent = '';
    this.legend.replaceChildren(...[...series, ...keys].map((key) => element('li', {}, swatch(key), element('bdi', {}, key.label))));
    const datasets = series.map(({ colour, data, style }) => paint({ colour, data, ...style }));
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
