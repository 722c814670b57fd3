// Fills the sections of a report's page, for all processes or for the chosen one.
'use strict';

// The data of page_data.cpp, with its columns turned into rows.
class Report {
  constructor(data) {
    Object.assign(this, data);
    for (const process of this.processes) {
      const { rows } = process;
      process.rows = rows.count.map((count, at) => ({
        process, count,
        name: this.texts[rows.name[at]], labels: this.texts[rows.labels[at]],
        path: this.texts[rows.path[at]], remarks: this.texts[rows.remarks[at]],
        total: rows.total[at], self: rows.self[at], p50: rows.p50[at], p99: rows.p99[at], max: rows.max[at],
        estimated: rows.estimated[at], partlyObserved: rows.partlyObserved[at],
      }));
      const pauses = process.timeline?.pauses;
      let moment = 0;
      if (pauses) pauses.at = pauses.sinceLast.map((ns) => moment += ns);
      for (const item of [...process.losses, ...process.gauges]) item.process = process;
      process.hasPolledStops = process.pauses?.count === null;
      process.hasPolledLoads = process.rows.some((row) => row.name === 'class_load' && row.path === 'counter');
    }
    this.hasVmPauses = this.processes.some((process) => process.timeline?.pauses.isVmPause.includes(true));
    this.hasCalls = this.processes.some((process) => process.calls.depth.length > 0);
  }

  clockAt(ns) {
    return this.startedUnixMs === null ? '' : formatClock(this.startedUnixMs + Math.floor(ns / 1e6));
  }

  describeMoment(ns) {
    const clock = this.clockAt(ns);
    return formatMoment(ns) + (clock && ` (${clock})`);
  }
}

const noTimeline = 'This report has no timeline. To get one, record with --html and with the rights for BPF.';

const polledLoads = 'They were polled from the runtime\'s own counters, which do not say when each came.';

class ReportPage {
  static maxPausesListed = 1000;

  constructor(report) {
    this.report = report;
    this.view = new TimeWindow(Math.max(report.watched, maxOf(report.processes, ({ timeline }) => timeline?.pauses.at.at(-1) ?? 0)));
    this.view.listeners.push(() => this.showTimePlots());
    this.pausePlot = new TimePlot(byId('pause-chart'), this.view);
    this.pausedPlot = new TimePlot(byId('paused-chart'), this.view);
    this.classPlot = new TimePlot(byId('class-chart'), this.view);
    this.distribution = new Plot(byId('distribution'));
    this.flame = new FlameGraph(byId('flame'));
    this.tables = makeTables(report, {
      chooseProcess: (process) => {
        this.choose(report.processes.indexOf(process));
        byId('pauses').scrollIntoView();
        byId('scope').focus({ preventScroll: true });
      },
      findMethod: (method) => this.flame.find(method),
      zoomToPause: (pause) => {
        this.view.centreOn(pause.at, Math.max(this.view.length / 20, 4 * pause.took));
        this.pausePlot.canvas.focus();
        this.pausePlot.visit(this.pausePlot.stops.findIndex((stop) => stop.at === pause.at));
      },
    });
    this.tables.processes.show(report.processes);
    this.choose = offerProcesses(report.processes, (chosen) => this.show(chosen));
  }

  show(processes) {
    const { report, tables } = this;
    const one = processes === report.processes ? null : processes[0];
    this.processes = processes;
    const rows = this.processes.flatMap((process) => process.rows);

    this.showPauses();
    this.showTimePlots();
    this.showMethods(rows.filter((row) => row.name === 'method'));
    tables.gauges.show(processes.flatMap((process) => process.gauges));
    tables.events.show(rows.filter((row) => row.name !== 'method'));
    tables.losses.show([...this.processes.flatMap((process) => process.losses), ...(one ? [] : report.losses)],
      one && report.processes.length > 1 ? `In this process: ${one.wholeness}` : report.wholeness);
    tables.notices.show(report.notices.filter(({ pids }) => !one || pids.length === 0 || pids.includes(one.pid)));
  }

  showPauses() {
    const watched = this.processes.filter((process) => process.pauses);
    this.paused = watched.filter((process) => process.pauses.count > 0);
    const reason = watched.length === 0 ? 'Pauses were not watched: the runtime has no such event, or --events left it out.'
      : this.paused.length === 0 && (watched.some((process) => process.hasPolledStops)
        ? 'Stopped time was polled from the runtime\'s own counters, which do not tell single pauses apart. Its share is under Processes.'
        : 'No pause was seen.');
    if (!showUnless(byId('pauses'), reason || null)) return;

    this.tables.pauses.show(longestPauses(this.paused, 0, Infinity, ReportPage.maxPausesListed).pauses, 'The report does not say when its pauses came.');
    const known = this.paused.filter(({ pauses }) => pauses.histogram.length > 0);
    if (known.length === 0) {
      this.distribution.showNothing('This report has no histogram of its pauses. Their percentiles, where known, are under Events.');
      return;
    }
    const [{ pauses }] = known;
    const percentiles = known.length > 1 ? '' : `Half took at most ${formatTime(pauses.p50)}, and 99 in 100 at most ${formatTime(pauses.p99)}. `;
    const estimate = known.some((process) => process.pauses.estimated) ? ' Counts are estimated from the pauses that were timed.' : '';
    plotDistribution(this.distribution, [{ colour: known.length > 1 ? 'series-rest' : 'series-0', histogram: known.flatMap((process) => process.pauses.histogram) }],
      `${percentiles}Lengths are within 3.2%, so a pause at an edge may be in the next bar.${estimate}`);
  }

  showTimePlots() {
    const { report, paused } = this;
    const hasTimeline = (process) => process.timeline;
    const groups = groupByColour(this.processes);
    this.pausedPlot.figure.hidden = !paused.some(hasTimeline);
    if (paused.some(hasTimeline)) {
      plotPauses(this.pausePlot, report, paused, groups);
      plotSlices(this.pausedPlot, report, paused, groups, {
        member: 'paused', title: 'Stopped', format: formatTime, formatTick: formatRoundTime,
        wasPartlyObserved: (process) => process.pauses.partlyObserved,
      });
    } else {
      this.pausePlot.showNothing(noTimeline);
    }

    const watched = this.processes.filter((process) => process.classLoads !== null);
    const loaders = watched.filter((process) => process.classLoads > 0);
    const plotted = loaders.filter((process) => !process.hasPolledLoads);
    const reason = watched.length === 0 ? 'Class loading was not watched: the runtime has no such event, or --events left it out.'
      : loaders.length === 0 ? 'No class load was seen.'
        : !plotted.some(hasTimeline) && `${countOf(sumOf(loaders, (process) => process.classLoads), 'class load')}. ${plotted.length === 0 ? polledLoads : noTimeline}`;
    if (!showUnless(byId('classes'), reason || null)) return;
    plotSlices(this.classPlot, report, plotted, groups, {
      member: 'classLoads', title: 'Loads', format: (count) => countOf(count, 'load'), formatTick: formatCount,
      wasPartlyObserved: (process) => process.rows.some((row) => row.name === 'class_load' && row.partlyObserved),
    });
  }

  showMethods(rows) {
    const called = rows.filter((row) => row.count > 0);
    const reason = rows.length === 0 ? 'Methods were not traced. Run hookline with --methods for a flame graph and a table of them.'
      : called.length === 0 && 'Methods were traced, and no call was seen.';
    this.flame.show(null);
    if (!showUnless(byId('methods'), reason || null)) return;
    this.tables.methods.show(called);
    const traced = this.processes.filter((process) => process.calls.depth.length > 0);
    if (showUnless(byId('flame'), traced.length === 0 ? 'This report has no call paths, only the totals of each method.' : null)) {
      this.flame.show(new CallTree(this.report.texts, traced));
    }
  }
}

startPage((data) => new ReportPage(new Report(data)));
