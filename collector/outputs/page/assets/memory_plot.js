// Memory over time, against its limits. Each process has limits of its own, and so a chart of its own.
'use strict';

// A limit that is more than this many times the highest reading would flatten the line.
const maxLimitOverPeak = 10;

function hasMemoryHistory({ memory }) {
  return memory.heap.at.length > 0 || memory.resident.at.length > 0;
}

// Killed processes come first, then those with a finding about memory, then the fullest.
function rankByMemory(processes, troubled) {
  const rank = (process) => {
    const { heap, resident, heapLimit, cgroupLimit, killedAt } = process.memory;
    const shareOf = ({ low }, limit) => (limit && low.length > 0 ? low.at(-1) / limit : 0);
    return [killedAt === null ? 0 : 1, troubled.has(process) ? 1 : 0,
      Math.max(shareOf(heap, heapLimit), shareOf(resident, cgroupLimit)), heap.low.at(-1) ?? 0, resident.low.at(-1) ?? 0];
  };
  return processes.map((process) => ({ process, rank: rank(process) }))
    .sort((a, b) => b.rank.map((figure, at) => figure - a.rank[at]).find(Boolean) ?? 0)
    .map(({ process }) => process);
}

// Its ticks are powers of two apart, so that they are round numbers of KiB, MiB or GiB.
function bytesAxis(most) {
  const stepSize = 2 ** Math.max(Math.ceil(Math.log2(most / 5)), 0);
  return axis('', { max: Math.ceil(1.04 * most / stepSize) * stepSize, ticks: { stepSize, callback: (bytes) => withoutZeros(formatBytes(bytes)) } });
}

function strokeLine(pen, colour, dash, [fromX, fromY], [toX, toY]) {
  pen.strokeStyle = theme.colour(colour);
  pen.setLineDash(dash);
  pen.beginPath();
  pen.moveTo(fromX, fromY);
  pen.lineTo(toX, toY);
  pen.stroke();
}

function plotMemory(plot, report, process, colour) {
  const { heap, resident, heapLimit, cgroupLimit, killedAt, isUpperBound } = process.memory;
  const hasHeap = heap.at.length > 0;
  const series = [
    { label: 'heap after GC', colour, history: heap, bound: isUpperBound ? '≤ ' : '' },
    { label: 'resident memory', colour: hasHeap ? 'muted' : colour, history: resident, bound: '' },
  ].filter(({ history }) => history.at.length > 0).map(({ history, ...line }, place) => ({
    ...line,
    style: { borderWidth: place === 0 ? 2 : 1, pointRadius: history.at.length > 60 || place > 0 ? 0 : 2 },
    data: history.at.map((x, at) => ({ x, y: history.low[at], high: history.high[at] })),
  }));
  const peak = Math.max(maxOf(heap.high), maxOf(resident.high), 1);
  const limits = [
    { name: 'heap\'s limit', bytes: heapLimit, colour: 'warning', dash: [8, 4] },
    { name: 'cgroup\'s limit', bytes: cgroupLimit, colour: 'bad', dash: [2, 3] },
  ].filter(({ bytes }) => bytes !== null).map((limit) => ({ ...limit, isDrawn: limit.bytes <= maxLimitOverPeak * peak }));
  const drawnLimits = limits.filter((limit) => limit.isDrawn);

  plot.rename(`Memory of ${process.name}`);
  plot.showOverTime({
    type: 'line',
    series,
    keys: [
      ...limits.map(({ name, bytes, colour, dash, isDrawn }) => ({ label: `${name}, ${formatBytes(bytes)}${isDrawn ? '' : ' (above the chart)'}`, colour, line: dash[0] > 2 ? 'dashed' : 'dotted' })),
      ...(killedAt === null ? [] : [{ label: `killed for memory at ${report.describeMoment(killedAt)}`, colour: 'bad', line: 'solid' }]),
    ],
    decorate: (pen, { x, y }, { left, right, top, bottom }) => {
      pen.lineWidth = 2;
      pen.globalAlpha = 0.35;
      for (const line of series) {
        for (const reading of line.data.filter(({ y: low, high }) => high > low)) {
          const at = x.getPixelForValue(reading.x);
          if (at >= left && at <= right) strokeLine(pen, line.colour, [], [at, y.getPixelForValue(reading.y)], [at, y.getPixelForValue(reading.high)]);
        }
      }
      pen.globalAlpha = 1;
      for (const limit of drawnLimits) {
        const height = y.getPixelForValue(limit.bytes);
        strokeLine(pen, limit.colour, limit.dash, [left, height], [right, height]);
      }
      if (killedAt === null || !plot.view.contains(killedAt)) return;
      const at = x.getPixelForValue(killedAt);
      strokeLine(pen, 'bad', [], [at, top], [at, bottom]);
      Object.assign(pen, { fillStyle: theme.colour('bad'), font: 'bold 12px system-ui, sans-serif', textAlign: at - left < 60 ? 'left' : 'right' });
      pen.fillText('killed', pen.textAlign === 'left' ? at + 5 : at - 5, bottom - 6);
    },
    y: bytesAxis(Math.max(peak, maxOf(drawnLimits, (limit) => limit.bytes))),
    options: { interaction: { mode: 'nearest', intersect: false } },
    describe: ({ datasetIndex, dataIndex }) => {
      const { label, bound, data } = series[datasetIndex];
      const { x, y, high } = data[dataIndex];
      return [`${bound}${formatBytes(y)}${high > y ? ` to ${formatBytes(high)}` : ''} ${label}`, `at ${report.describeMoment(x)}`];
    },
    stops: stopsOf(series, plot.view),
    gaps: [],
    notes: [
      series.some(({ data }) => data.some(({ y, high }) => high > y)) && 'Where readings are close together, the line follows the lowest and a pale stroke reaches the highest.',
      hasHeap && isUpperBound && 'The heap\'s readings are upper bounds.',
      !hasHeap && 'The heap after GC was not read in this process.',
    ],
  });
}

class MemoryCharts {
  static maxCharts = 3;

  // `troubled` is the set of processes that have a finding about their memory.
  constructor(section, report, view, troubled) {
    Object.assign(this, { section, report, troubled });
    this.note = section.querySelector('.note');
    this.plots = Array.from({ length: MemoryCharts.maxCharts }, (_, place) => {
      const figure = element('figure', { id: `memory-chart-${place}`, class: 'tall' }, element('figcaption', {}, element('h3')));
      this.note.before(figure);
      return new TimePlot(figure, view);
    });
  }

  show(processes, groups) {
    const known = rankByMemory(processes.filter(hasMemoryHistory), this.troubled);
    const killed = processes.filter((process) => process.memory.killedAt !== null && !hasMemoryHistory(process));
    const kills = killed.map(({ name, memory }) => `${name} was killed for memory at ${this.report.describeMoment(memory.killedAt)}.`);
    const reason = known.length === 0 && ['There is no history of memory to draw. Any readings of the heap are under Gauges.', ...kills].join(' ');
    if (!showUnless(this.section, reason || null)) return;
    this.plots.forEach((plot, place) => {
      plot.figure.hidden = place >= known.length;
      if (place < known.length) plotMemory(plot, this.report, known[place], groupsAmong(groups, [known[place]])[0].colour);
    });
    const others = known.length - this.plots.length;
    this.note.textContent = [
      others > 0 && `These are the ${this.plots.length} most at risk. The Process menu has ${formatCount(others)} more.`, ...kills,
    ].filter(Boolean).join(' ');
  }
}
