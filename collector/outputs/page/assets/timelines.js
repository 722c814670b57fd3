// What the processes' timelines put on the time plots.
'use strict';

const maxDots = 2000;
const maxColours = 6;

// The processes that paused longest get a colour each, the same in every plot. The rest share one.
function groupByColour(processes) {
  const ranked = processes.filter((process) => process.timeline)
    .sort((a, b) => (b.pauses?.max ?? 0) - (a.pauses?.max ?? 0) || (b.classLoads ?? 0) - (a.classLoads ?? 0));
  const groups = ranked.slice(0, maxColours).map((process, at) => ({ label: process.name, colour: `series-${at}`, members: [process] }));
  const rest = ranked.slice(maxColours);
  if (rest.length > 0) {
    groups.push({ label: rest.length === 1 ? rest[0].name : `${formatCount(rest.length)} other processes`, colour: 'series-rest', members: rest });
  }
  return groups;
}

function groupsAmong(groups, processes) {
  const included = new Set(processes);
  return groups.filter(({ members }) => members.some((process) => included.has(process)));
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

// The longest pauses of a stretch of time, and how many it has. Only those kept become objects.
function longestPauses(processes, from, until, limit) {
  const forEachPause = (visit) => {
    for (const process of processes) {
      const { at = [], took, isVmPause } = process.timeline?.pauses ?? {};
      for (let pause = 0; pause < at.length; ++pause) {
        if (at[pause] >= from && at[pause] <= until) visit(at[pause], took[pause], process, isVmPause[pause] ? 'vm_pause' : 'gc_pause');
      }
    }
  };
  const lengths = [];
  forEachPause((_, took) => lengths.push(took));
  const least = Float64Array.from(lengths).sort().at(-limit) ?? 0;
  const pauses = [];
  forEachPause((at, took, process, kind) => took >= least && pauses.push({ at, took, process, kind }));
  return { pauses: pauses.sort((a, b) => b.took - a.took).slice(0, limit), inStretch: lengths.length };
}

function plotPauses(plot, report, processes, groups) {
  const { pauses: drawn, inStretch } = longestPauses(processes, plot.view.from, plot.view.until, maxDots);
  const series = groupsAmong(groups, processes).map((group) => {
    const members = new Set(group.members);
    return { ...group, data: drawn.filter((pause) => members.has(pause.process)).map((pause) => ({ x: pause.at, y: pause.took, pause })) };
  });
  const counted = sumOf(processes, (process) => process.pauses.count);
  const isThinned = processes.some(({ timeline }) => timeline && timeline.pauses.at.length < sumOf(timeline.slices.pauses));
  const radius = drawn.length > 600 ? 2 : 3;
  plot.showOverTime({
    type: 'scatter',
    series,
    y: axis('Length of pause', { grace: '5%', ticks: { maxTicksLimit: 6, callback: formatRoundTime } }),
    options: { elements: { point: { radius, hoverRadius: 6, borderWidth: 0 } }, interaction: { mode: 'nearest', intersect: false } },
    describe: ({ datasetIndex, dataIndex }) => {
      const { pause } = series[datasetIndex].data[dataIndex];
      return [`${formatTime(pause.took)} at ${report.describeMoment(pause.at)}`, pause.process.name + (report.hasVmPauses ? `, ${pause.kind}` : '')];
    },
    stops: series.flatMap(({ data }, datasetIndex) => data.map(({ x }, index) => ({ datasetIndex, index, at: x }))).sort((a, b) => a.at - b.at),
    gaps: gapsOf(processes),
    notes: [
      drawn.length === counted ? `All ${countOf(counted, 'pause')}.` : `${formatCount(drawn.length)} of ${countOf(counted, 'pause')}.`,
      drawn.length < inStretch && 'These are the longest; zoom in for more.',
      isThinned && 'A timeline keeps only the longest pauses of its process; the other charts count them all.',
      ...timelineCaveats(processes, (process) => process.pauses.partlyObserved),
      'Drag to zoom. Keys: arrows read values, plus and minus zoom, Page Up and Page Down move, Esc resets.',
    ],
  });
}

// Stacks one member of the slices, such as `paused`, with a bar for each slice.
function plotSlices(plot, report, processes, groups, { member, title, format, formatTick, wasPartlyObserved }) {
  const maxBars = 300;
  let width = maxOf(processes, (process) => process.timeline?.slice ?? 0);
  while (plot.view.width / width > maxBars) width *= 2;
  const first = Math.floor(plot.view.from / width);
  const bars = Math.max(Math.ceil(plot.view.until / width) - first, 2);
  const totals = new Array(bars).fill(0);
  const series = groupsAmong(groups, processes).map((group) => {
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
