// How a verdict looks, what its evidence says, and how stopped time divides among the verdicts.
'use strict';

// Each verdict has a shape as well as a colour, so that it can be told apart on paper too. A shape
// is the corners of a polygon, from -1 to 1.
const verdictShapes = (() => {
  const regular = (corners, turn) => Array.from({ length: corners }, (_, corner) => {
    const angle = 2 * Math.PI * (corner + turn) / corners;
    return [Math.sin(angle), -Math.cos(angle)];
  });
  return {
    work: regular(24, 0).map(([x, y]) => [0.8 * x, 0.8 * y]),
    safepoint: regular(4, 0),
    throttled: [[0, -1], [1, 0.75], [-1, 0.75]],
    cpu_contention: regular(4, 0.5),
    paging: [[0, 1], [1, -0.75], [-1, -0.75]],
    unknown: regular(10, 0).map(([x, y], corner) => (corner % 2 ? [x / 2, y / 2] : [x, y])),
  };
})();

function verdictKey(verdict) {
  return { label: verdict, colour: `verdict-${verdict}`, shape: verdictShapes[verdict] };
}

function drawVerdict(pen, verdict, x, y) {
  const radius = 9;
  pen.beginPath();
  for (const [right, down] of verdictShapes[verdict]) pen.lineTo(x + radius * right, y + radius * down);
  pen.closePath();
  pen.fillStyle = theme.colour(`verdict-${verdict}`);
  pen.strokeStyle = theme.colour('panel');
  pen.stroke();
  pen.fill();
}

// What was measured of a slow pause, as columns of a table.
const evidenceColumns = [
  numberColumn('To stop', (pause) => pause.toSafepoint, formatTime, { hint: 'Until the last thread reached the safepoint' }),
  numberColumn('On CPU', (pause) => pause.cpu, formatTime, { hint: 'For how long its threads ran' }),
  numberColumn('Run queue', (pause) => pause.runQueue, formatTime, { hint: 'For how long its threads waited for a CPU' }),
  numberColumn('Faults', (pause) => pause.majorFaults, formatCount, { hint: 'Pages that were read back from swap or from disk' }),
  { title: 'Throttled', kind: 'word', value: (pause) => pause.throttled, format: (was) => (was ? 'yes' : 'no'), hint: 'Whether a cgroup reached its CPU limit' },
].map((column) => ({ ...column, optional: true }));

// The verdict that took the most of a process's time, or null if no pause was slow.
function mainVerdict(report, { slow }) {
  const most = maxOf(slow?.totals ?? []);
  return most === 0 ? null : report.verdicts[slow.totals.indexOf(most)].name;
}

// The parts of the stopped time of some processes, which add up to all of it: the verdicts, the
// longest first, and then the pauses that have none.
function splitStoppedTime(report, processes) {
  const judged = processes.filter((process) => process.slow);
  const verdicts = report.verdicts.map(({ name, meaning }, at) => ({
    ...verdictKey(name), meaning,
    count: sumOf(judged, ({ slow }) => slow.counts[at]),
    total: sumOf(judged, ({ slow }) => slow.totals[at]),
  })).sort((a, b) => b.total - a.total);

  const limit = formatRoundTime(report.slowPause);
  const short = { label: `under ${limit}`, colour: 'verdict-short', meaning: 'pauses too short to need a verdict', count: 0, total: 0 };
  const unjudged = { label: 'not judged', colour: 'verdict-none', meaning: 'pauses of which some may be slow, but have no evidence', count: 0, total: 0 };
  for (const { pauses, slow } of processes) {
    if (!pauses) continue;
    const slowCount = sumOf(slow?.counts ?? []);
    const count = pauses.count === null ? null : Math.max(pauses.count - slowCount, 0);
    const total = count === 0 ? 0 : Math.max((pauses.total ?? 0) - sumOf(slow?.totals ?? []), 0);
    // A bucket's middle is within 3.2% of its pauses.
    const surelySlow = sumOf(pauses.histogram, ([ns, inBucket]) => (ns > 1.04 * report.slowPause ? inBucket : 0));
    const areShort = slow ? surelySlow <= slowCount && total <= count * report.slowPause : pauses.max !== null && pauses.max < report.slowPause;
    const part = areShort || count === 0 ? short : unjudged;
    part.count = count === null || part.count === null ? null : part.count + count;
    part.total += total;
    part.estimated ||= pauses.estimated;
  }
  const parts = [...verdicts, short, unjudged].filter(({ count, total }) => count > 0 || total > 0);
  const all = sumOf(parts, (part) => part.total);
  return parts.map((part) => ({ ...part, share: part.total / (all || 1) }));
}

class VerdictSplit {
  constructor(container, report) {
    this.report = report;
    this.table = new Table(container, {
      title: 'Stopped time by verdict', hasFilter: false,
      columns: [
        { title: 'Verdict', kind: 'word', value: (part) => part.label, mark: swatch },
        { title: 'The time went on', kind: 'text', value: (part) => part.meaning },
        numberColumn('Pauses', (part) => part.count, formatCount),
        numberColumn('Time', (part) => part.total, (ns, part) => (part.estimated ? '~' : '') + formatTime(ns)),
        numberColumn('Share', (part) => part.share, formatShare, { hint: 'Of the stopped time' }),
      ],
    });
    this.bar = element('div', { class: 'split', 'aria-hidden': true });
    container.querySelector('.content').prepend(this.bar);
  }

  show(processes) {
    const parts = processes.some((process) => process.slow) ? splitStoppedTime(this.report, processes) : [];
    this.table.show(parts, 'No pause here was judged. The report is from an earlier hookline, or its pauses were not probed one by one.',
      processes.length > 1 ? `Added up over ${countOf(processes.length, 'process', 'processes')}.` : '');
    this.bar.replaceChildren(...parts.map(({ label, colour, share }) => {
      const piece = element('i', { title: `${label}: ${formatShare(share)}` });
      Object.assign(piece.style, { flexGrow: 1000 * share, background: `var(--${colour})` });
      return piece;
    }));
  }

  reveal(verdict) {
    this.table.reveal(this.table.rows.find((part) => part.label === verdict));
  }
}
