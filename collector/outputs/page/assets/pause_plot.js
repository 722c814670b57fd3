// The chart with a dot for each pause, and a verdict's shape around each slow one.
'use strict';

const maxDots = 2000;

// The longest pauses of a stretch of time, and how many it has. Only those kept become objects.
function longestPauses(processes, { from, until }, limit) {
  const forEachDot = (visit) => {
    for (const process of processes) {
      const { at, took } = process.dots;
      for (let dot = 0; dot < at.length; ++dot) {
        if (at[dot] + took[dot] >= from && at[dot] <= until) visit(process, dot, took[dot]);
      }
    }
  };
  const lengths = [];
  forEachDot((_process, _dot, took) => lengths.push(took));
  const least = Float64Array.from(lengths).sort().at(-limit) ?? 0;
  const pauses = [];
  forEachDot((process, dot, took) => {
    const { at, isVmPause, slow } = process.dots;
    if (took >= least) pauses.push({ at: at[dot], took, process, kind: isVmPause[dot] ? 'vm_pause' : 'gc_pause', slow: slow.get(dot) });
  });
  return { pauses: pauses.sort((a, b) => b.took - a.took).slice(0, limit), inStretch: lengths.length };
}

// Whether a process had more pauses than its timeline keeps.
function isThinned({ timeline }) {
  return timeline !== null && timeline.pauses.took.length < sumOf(timeline.slices.pauses);
}

function hasUnlistedSlowPauses({ slow }) {
  return slow !== null && slow.longest.length < sumOf(slow.counts);
}

function describePause(report, { took, at, process, kind, slow }) {
  return [
    `${formatTime(took)} at ${report.describeMoment(at)}`,
    process.name + (report.hasVmPauses ? `, ${kind}` : ''),
    ...(slow ? [`Verdict: ${slow.verdict}`, slow.cause && `Cause: ${slow.cause}`] : []),
  ].filter(Boolean);
}

// The last argument is what longestPauses gave for the stretch in view.
function plotPauses(plot, report, processes, groups, { pauses: drawn, inStretch }) {
  const series = groupsAmong(groups, processes.filter(({ dots }) => dots.at.length > 0)).map((group) => {
    const members = new Set(group.members);
    return { ...group, data: drawn.filter((pause) => members.has(pause.process)).map((pause) => ({ x: pause.at, y: pause.took, pause })) };
  });
  const marked = drawn.filter((pause) => pause.slow && pause.at >= plot.view.from);
  const counted = sumOf(processes, (process) => process.pauses?.count ?? process.dots.at.length);
  const radius = drawn.length > 600 ? 2 : 3;
  plot.showOverTime({
    type: 'scatter',
    series,
    keys: report.verdicts.filter(({ name }) => marked.some(({ slow }) => slow.verdict === name)).map(({ name }) => verdictKey(name)),
    decorate: (pen, { x, y }) => {
      for (const { at, took, slow } of marked) drawVerdict(pen, slow.verdict, x.getPixelForValue(at), y.getPixelForValue(took));
    },
    y: axis('Length of pause', { grace: '8%', ticks: { maxTicksLimit: 6, callback: formatRoundTime } }),
    options: { elements: { point: { radius, hoverRadius: 6, borderWidth: 0 } }, interaction: { mode: 'nearest', intersect: false } },
    describe: ({ datasetIndex, dataIndex }) => describePause(report, series[datasetIndex].data[dataIndex].pause),
    stops: stopsOf(series, plot.view),
    gaps: gapsOf(processes),
    notes: [
      drawn.length === counted ? `All ${countOf(counted, 'pause')}.` : `${formatCount(drawn.length)} of ${countOf(counted, 'pause')}.`,
      drawn.length < inStretch && 'These are the longest; zoom in for more.',
      processes.some(isThinned) && 'A timeline keeps only the longest pauses of its process; the other charts count them all.',
      processes.some(hasUnlistedSlowPauses) && `The ${report.maxSlowListed} longest of a process show their verdict.`,
      ...timelineCaveats(processes, (process) => process.pauses?.partlyObserved),
      processes.some(({ timeline, dots }) => !timeline && dots.at.length > 0) && 'Without one, only the slow pauses are drawn.',
    ],
    help: 'Drag to zoom. Keys: arrows read values, plus and minus zoom, Page Up and Page Down move, Esc resets.',
  });
}
