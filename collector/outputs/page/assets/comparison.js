// Fills the sections of a comparison's page, for all processes or for the chosen one.
'use strict';

const notableChange = 0.05;  // two percentiles can differ by about this for no reason

const comparedFigures = {
  count: { format: formatCount },
  rate: { format: formatRate },
  share: { format: formatShare, isTime: true },
  ...Object.fromEntries(['total', 'self', 'p50', 'p99', 'max'].map((name) => [name, { format: formatTime, isTime: true }])),
};

function changeOf(before, after) {
  return before === null || after === null ? null : before === after ? 0 : (after - before) / Math.abs(before);
}

// A line for each of the figures that either side of the row has.
function linesOf(row, process, figures) {
  const line = (figure, style, valueOf) => {
    const [before, after] = [row.before, row.after].map((side) => (side && valueOf(side)) ?? null);
    return { row, process, figure, before, after, change: changeOf(before, after), ...style };
  };
  const fields = new Set([row.before, row.after].flatMap((side) => side?.sums.map(([field]) => field) ?? []));
  return [
    ...figures.map((figure) => line(figure, comparedFigures[figure], (side) => side[figure])),
    ...[...fields].map((field) => line(field, comparedFigures.count, (side) => new Map(side.sums).get(field))),
  ].filter(({ before, after }) => before !== null || after !== null);
}

function linesOfGauge(gauge, process) {
  return ['last', 'min', 'max'].map((figure) => {
    const [before, after] = [gauge.before, gauge.after].map((side) => side?.[figure].value ?? null);
    return { row: gauge, process, figure, before, after, change: changeOf(before, after), format: (_, side) => side[figure].text };
  });
}

function formatChange(change) {
  if (change === 0) return '0%';
  if (!Number.isFinite(change)) return 'from 0';
  return `${change > 0 ? '+' : ''}${(100 * change).toFixed(Math.abs(change) < 1 ? 1 : 0)}%`;
}

function changeColumns(subject, several) {
  const side = (title, name) => numberColumn(title, (line) => line[name],
    (value, line) => (line.isTime && line.row[name].estimated ? '~' : '') + line.format(value, line.row[name]));
  const tone = ({ isTime, change }) => (isTime && Math.abs(change) > notableChange ? (change < 0 ? 'good' : 'bad') : '');
  return [
    { title: subject, kind: 'word', value: (line) => line.row.name },
    { title: 'Labels', kind: 'name', value: (line) => line.row.labels || null, optional: true },
    { title: 'Process', kind: 'text', value: (line) => (several ? line.process.name : null), optional: true },
    { title: 'Figure', kind: 'word', value: (line) => line.figure },
    side('Before', 'before'),
    side('After', 'after'),
    numberColumn('Change', (line) => line.change, formatChange, { style: tone }),
    { title: 'Remarks', kind: 'text', value: (line) => (line.row.isPartial ? 'not in every process' : null), optional: true },
  ];
}

function plotBothSides(plot, processes) {
  const pairs = processes.filter(({ before, after }) => before && after);
  const sides = ['before', 'after'].map((name, at) => ({
    label: ['Before', 'After'][at],
    colour: `series-${at}`,
    histogram: pairs.flatMap((process) => process[name].histogram),
    watched: sumOf(pairs, (process) => process[name].watched),
    lacksHistogram: pairs.some((process) => process[name].pauses > 0 && process[name].histogram.length === 0),
  }));
  if (pairs.some(({ before, after }) => before.isPolled || after.isPolled)) {
    plot.showNothing('Stopped time was polled from the runtime\'s own counters, which do not tell single pauses apart. Its total is under Events.');
  } else if (sides.some((side) => side.lacksHistogram)) {
    plot.showNothing('One of the reports has no histogram of its pauses. Their percentiles, where known, are under Events.');
  } else if (sides.every((side) => side.histogram.length === 0)) {
    plot.showNothing('No pause was seen in a process that both reports have.');
  } else {
    plotDistribution(plot, sides, `Of the processes that both reports have, watched for ${formatTime(sides[0].watched)} before and ${formatTime(sides[1].watched)} after.`);
  }
}

function showComparison({ processes, warnings, noticesBefore, noticesAfter }) {
  const columns = changeColumns('Event', processes.length > 1);
  const gauges = new Table(byId('gauge-table'), { title: 'Readings', columns: changeColumns('Gauge', processes.length > 1), empty: 'No gauge was read.' });
  const events = new Table(byId('event-table'), { title: 'Totals', columns, pageSize: 30, empty: 'No event was watched.' });
  const labels = new Table(byId('label-table'), { title: 'Largest changes first, by event', columns, empty: 'No event has labels.' });
  const distribution = new Plot(byId('distribution'));
  offerProcesses(processes, (chosen) => {
    const isSilent = ({ before, after }) => [before, after].every((side) => !side || side.count === 0);
    gauges.show(chosen.flatMap((process) => process.gauges.flatMap((gauge) => linesOfGauge(gauge, process))));
    events.show(chosen.flatMap((process) => process.events.flatMap((row) =>
      linesOf(row, process, isSilent(row) ? ['count'] : Object.keys(comparedFigures)))));
    labels.show(chosen.flatMap((process) => process.rows.flatMap((row) =>
      linesOf(row, process, ['count', ...(row.name === 'method' ? ['self'] : []), 'total', 'p99']))));
    plotBothSides(distribution, chosen);
  });

  new Table(byId('process-table'), {
    title: 'Matched by command and runtime', empty: 'Neither report has a process.',
    columns: [
      { title: 'Process', kind: 'text', value: (process) => process.name },
      ...['before', 'after'].flatMap((side) => [
        numberColumn(`Processes ${side}`, (process) => process[side]?.count ?? 0, formatCount),
        numberColumn(`Watched ${side}`, (process) => process[side]?.watched ?? null, formatTime),
      ]),
    ],
  }).show(processes);
  new Table(byId('warning-table'), { title: 'Warnings', columns: noticeColumns, empty: 'There are no warnings.' }).show(warnings);
  new Table(byId('notice-table'), {
    title: 'Notices', empty: 'There are no notices.',
    columns: [{ title: 'Report', kind: 'word', value: (notice) => notice.side }, ...noticeColumns],
  }).show([
    ...noticesBefore.map((notice) => ({ ...notice, side: 'before' })),
    ...noticesAfter.map((notice) => ({ ...notice, side: 'after' })),
  ]);
}

startPage(showComparison);
