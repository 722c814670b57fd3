// What the processes' timelines put on the time plots.
'use strict';

const maxColours = 6;

// The processes that paused longest get a colour each, and the rest share one. A process keeps its
// colour in every plot, whichever others are shown.
function groupByColour(processes) {
  const ranked = [...processes].sort((a, b) => (b.pauses?.max ?? 0) - (a.pauses?.max ?? 0) || (b.classLoads ?? 0) - (a.classLoads ?? 0));
  return [
    ...ranked.slice(0, maxColours).map((process, at) => ({ colour: `series-${at}`, members: [process] })),
    { colour: 'series-rest', members: ranked.slice(maxColours) },
  ];
}

// The groups, cut down to these processes, each with a label for the legend.
function groupsAmong(groups, processes) {
  const included = new Set(processes);
  return groups.flatMap(({ colour, members: all }) => {
    const members = all.filter((process) => included.has(process));
    if (members.length === 0) return [];
    return [{ colour, members, label: members.length === 1 ? members[0].name : `${formatCount(members.length)} other processes` }];
  });
}

function gapsOf(processes) {
  return processes.flatMap((process) => process.timeline?.gaps ?? []);
}

// Why a plot of `processes`, which all saw the event, does not show all that there was.
function timelineCaveats(processes, wasPartlyObserved) {
  const without = processes.filter((process) => !process.timeline).length;
  const partial = processes.filter(wasPartlyObserved).length;
  return [
    without > 0 && `${countOf(without, 'process has', 'processes have')} no timeline.`,
    partial > 0 && `${countOf(partial, 'process was', 'processes were')} observed for only part of the time, so an empty stretch may not be a quiet one.`,
  ];
}

// Stacks one member of the slices, such as `paused`, with a bar for each slice.
function plotSlices(plot, report, processes, groups, { member, title, format, formatTick, wasPartlyObserved }) {
  const maxBars = 300;
  let width = maxOf(processes, (process) => process.timeline?.slice ?? 0);
  while (plot.view.width / width > maxBars) width *= 2;
  const first = Math.floor(plot.view.from / width);
  const bars = Math.max(Math.ceil(plot.view.until / width) - first, 2);
  const totals = new Array(bars).fill(0);
  const series = groupsAmong(groups, processes.filter((process) => process.timeline)).map((group) => {
    const data = totals.map((_, bar) => ({ x: (first + bar + 0.5) * width, y: null }));
    for (const { timeline: { slices } } of group.members) {
      slices.at.forEach((at, slice) => {
        const bar = Math.floor(at / width) - first;
        if (bar < 0 || bar >= bars || slices[member][slice] === 0) return;
        data[bar].y += slices[member][slice];
        totals[bar] += slices[member][slice];
      });
    }
    return { ...group, data };
  });
  plot.showOverTime({
    type: 'bar',
    series,
    y: axis(`${title} per ${formatRoundTime(width)}`, { stacked: true, ticks: { maxTicksLimit: 5, precision: 0, callback: formatTick } }),
    options: { datasets: { bar: { barThickness: 'flex', barPercentage: 1, categoryPercentage: 1 } }, interaction: { mode: 'index', intersect: false } },
    describe: ({ dataIndex: bar }) => [
      `${format(totals[bar])} in the ${formatRoundTime(width)} from ${report.describeMoment((first + bar) * width)}`,
      ...series.filter(({ data }) => series.length > 1 && data[bar].y > 0).map(({ label, data }) => `${label}: ${format(data[bar].y)}`),
    ],
    stops: totals.flatMap((total, index) => {
      const datasetIndex = series.findLastIndex(({ data }) => data[index].y > 0);
      return total > 0 ? [{ datasetIndex, index, at: (first + index + 0.5) * width }] : [];
    }),
    gaps: gapsOf(processes),
    notes: [series.length > 1 && 'Each bar adds up the processes.', ...timelineCaveats(processes, wasPartlyObserved)],
  });
}
