// The tables of a report.
'use strict';

function spanColumn(title, member, hint) {
  return numberColumn(title, (row) => row[member], (ns, row) => (row.estimated ? '~' : '') + formatTime(ns), { hint, optional: true });
}

function levelColumn(title, member, hint) {
  return numberColumn(title, (gauge) => gauge[member].value, (_, gauge) => gauge[member].text, { hint });
}

const percentileColumns = [
  spanColumn('p50', 'p50', 'Half took no longer'),
  spanColumn('p99', 'p99', '99 in 100 took no longer'),
  spanColumn('Max', 'max'),
];

const remarksColumn = { title: 'Remarks', kind: 'text', value: (row) => row.remarks || null, optional: true };

function makeTables(report, { chooseProcess, findMethod, zoomToPause }) {
  const several = report.processes.length > 1;
  const process = { title: 'Process', kind: 'text', value: (row) => (several ? row.process?.name ?? null : null), optional: true };
  const clockOf = (pause) => report.clockAt(pause.at) || null;
  const length = numberColumn('Length', (pause) => pause.took, formatTime);
  const start = numberColumn('At', (pause) => pause.at, (ns) => formatMoment(ns), { open: zoomToPause, hint: 'Time since the start' });
  const verdictColumn = (verdictOf, more) => ({ title: 'Verdict', kind: 'word', value: verdictOf, mark: (row) => swatch(verdictKey(verdictOf(row))), ...more });
  const causeOf = ({ kind, cause }) => (kind === 'gc_pause' ? cause || 'GC' : `${cause || 'VM operation'} (not GC)`);
  return {
    slowPauses: new Table(byId('slow-table'), {
      title: 'Slow pauses', sortBy: 'Length', pageSize: 5,
      columns: [
        length,
        start,
        verdictColumn((pause) => pause.verdict),
        { title: 'Cause', kind: 'text', value: causeOf, hint: 'What the runtime stopped the program for' },
        ...evidenceColumns,
        pauseStackColumn,
        process,
      ],
    }),
    pauses: new Table(byId('pause-table'), {
      title: 'Longest pauses', sortBy: 'Length', pageSize: 7,
      columns: [
        length,
        start,
        { title: 'Kind', kind: 'word', value: (pause) => (report.hasVmPauses ? pause.kind : null), optional: true },
        { title: 'Clock', kind: 'word', value: clockOf, optional: true },
        process,
      ],
    }),
    gauges: new Table(byId('gauge-table'), {
      title: 'Readings', empty: 'No gauge was read.',
      columns: [
        { title: 'Gauge', kind: 'word', value: (gauge) => gauge.name },
        { title: 'Labels', kind: 'text', value: (gauge) => gauge.labels || null, optional: true },
        process,
        levelColumn('Last', 'last'),
        levelColumn('Min', 'min', 'The lowest reading'),
        levelColumn('Max', 'max', 'The highest reading. The level may have been higher between two readings'),
      ],
    }),
    methods: new Table(byId('method-table'), {
      title: 'All methods', sortBy: 'Self', pageSize: 15,
      columns: [
        { title: 'Method', kind: 'name', value: (row) => row.labels, open: report.hasCalls && ((row) => findMethod(row.labels)) },
        process,
        numberColumn('Calls', (row) => row.count, formatCount),
        spanColumn('Self', 'self', 'Without the calls that it made'),
        spanColumn('Total', 'total', 'With the calls that it made'),
        ...percentileColumns,
        remarksColumn,
      ],
    }),
    events: new Table(byId('event-table'), {
      title: 'By event and label', empty: 'No event was watched, other than methods.',
      columns: [
        { title: 'Event', kind: 'word', value: (row) => row.name },
        { title: 'Labels', kind: 'text', value: (row) => row.labels || null, optional: true },
        process,
        numberColumn('Count', (row) => row.count, formatCount),
        numberColumn('Rate', (row) => (row.count === 0 || row.partlyObserved || !row.process.watched ? null : row.count * 1e9 / row.process.watched), formatRate),
        spanColumn('Total', 'total'),
        ...percentileColumns,
        { title: 'Path', kind: 'word', value: (row) => row.path, hint: 'How it was counted' },
        stacksColumn,
        remarksColumn,
      ],
    }),
    processes: new Table(byId('process-table'), {
      title: 'All processes', sortBy: 'Stopped',
      columns: [
        { title: 'Service', kind: 'text', value: (row) => row.service, optional: true },
        { title: 'Command', kind: 'text', value: (row) => row.command || '""', open: several && chooseProcess },
        { title: 'PID', kind: 'word', value: (row) => row.pid },
        { title: 'Runtime', kind: 'word', value: (row) => row.runtime },
        { title: 'Version', kind: 'text', value: (row) => row.version, optional: true },
        { title: 'Container', kind: 'word', value: (row) => row.container, format: (id) => id.slice(0, 12), optional: true },
        numberColumn('Watched', (row) => row.watched, formatTime),
        numberColumn('Stopped', (row) => row.pauses?.share ?? null, (share, row) => (row.pauses.isLowerBound ? '≥' : '') + formatShare(share), { hint: 'Share of that time in pauses, for GC or for anything else' }),
        verdictColumn((row) => mainVerdict(report, row), { optional: true, hint: 'That of the slow pauses that took the most time' }),
        numberColumn('Pauses', (row) => row.pauses?.count ?? null, formatCount),
        numberColumn('p99', (row) => row.pauses?.p99 ?? null, formatTime, { hint: '99 pauses in 100 took no longer' }),
        numberColumn('Longest', (row) => row.pauses?.max ?? null, formatTime),
        numberColumn('At CPU limit', (row) => row.cpuPeriods?.throttled ?? null, (count, row) => `${formatCount(count)} of ${formatCount(row.cpuPeriods.all)}`,
          { optional: true, hint: 'The periods in which its cgroup reached its CPU limit' }),
        numberColumn('Class loads', (row) => row.classLoads, formatCount, { optional: true }),
      ],
    }),
    losses: new Table(byId('loss-table'), {
      title: 'Losses', sortBy: 'Count', empty: report.wholeness,
      columns: [
        { title: 'Reason', kind: 'word', value: (loss) => loss.reason },
        numberColumn('Count', (loss) => loss.count, formatCount),
        { title: 'Process', kind: 'text', value: (loss) => loss.process?.name ?? 'Processes that got no entry' },
        { title: 'Meaning', kind: 'text', value: (loss) => loss.meaning },
      ],
    }),
    notices: new Table(byId('notice-table'), { title: 'Notices', columns: noticeColumns, empty: 'There are no notices.' }),
  };
}
