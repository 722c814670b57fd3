// Fills the sections of a report's page, for all processes or for the chosen one.
'use strict';

const noTimeline = 'This report has no timeline. To get one, record with --html and with the rights for BPF.';

const polledLoads = 'They were polled from the runtime\'s own counters, which do not say when each came.';

class ReportPage {
  static maxPausesListed = 1000;

  constructor(report) {
    this.report = report;
    this.groups = groupByColour(report.processes);
    this.view = new TimeWindow(report.length);
    this.view.listeners.push(() => this.showStretch());
    this.pausePlot = new TimePlot(byId('pause-chart'), this.view);
    this.pausedPlot = new TimePlot(byId('paused-chart'), this.view);
    this.classPlot = new TimePlot(byId('class-chart'), this.view);
    this.distribution = new Plot(byId('distribution'));
    this.verdicts = new VerdictSplit(byId('verdict-table'), report);
    const troubled = [...document.querySelectorAll('.finding a[href="#memory"]')].map((link) => report.processes[link.dataset.process]);
    this.memory = new MemoryCharts(byId('memory'), report, this.view, new Set(troubled));
    this.flame = new FlameChoice(byId('code'), report);
    this.tables = makeTables(report, {
      chooseProcess: (process) => {
        this.choose(report.processes.indexOf(process));
        byId('pauses').scrollIntoView();
        byId('scope').focus({ preventScroll: true });
      },
      findMethod: (method) => this.flame.findMethod(method),
      zoomToPause: (pause) => {
        const at = pause.dotAt ?? pause.at;
        this.view.centreOn(at, Math.max(this.view.length / 20, 4 * pause.took));
        this.pausePlot.canvas.focus();
        this.pausePlot.visitMoment(at);
      },
    });
    this.tables.processes.show(report.processes);
    this.choose = offerProcesses(report.processes, (chosen) => this.show(chosen));
    for (const link of document.querySelectorAll('.finding a, .highlight a')) {
      link.addEventListener('click', (event) => this.followLink(link, event));
    }
    if (report.processes.length === 0) this.keepOnly(['findings', 'highlights', 'losses']);
  }

  // Without a process the top of the page gives the reason, and no other section has one of its own.
  keepOnly(ids) {
    for (const section of document.querySelectorAll('section')) section.hidden = !ids.includes(section.id);
    for (const link of document.querySelectorAll('nav a')) link.hidden = !ids.includes(link.hash.slice(1));
  }

  // The link has chosen its process by now. Neither a zoom nor a filter may hide what it is about.
  followLink(link, event) {
    if (this.view.isZoomed) this.view.reset();
    const [process] = this.processes;
    const { tables } = this;
    const reveal = link.closest('.finding') && {
      '#slow-table': () => tables.slowPauses.reveal(process.slow.longest[link.dataset.item]),
      '#verdict-table': () => this.verdicts.reveal(link.closest('.finding').dataset.code),
      '#event-table': () => tables.events.reveal(process.rows[link.dataset.item]),
      '#process-table': () => tables.processes.reveal(process),
    }[link.hash];
    if (!reveal) return;
    event.preventDefault();
    reveal();
  }

  show(processes) {
    const { report, tables } = this;
    const one = processes === report.processes ? null : processes[0];
    this.processes = processes;
    const rows = this.processes.flatMap((process) => process.rows);

    this.showPauses();
    this.showStretch();
    this.flame.show(processes);
    this.showMethods(rows.filter((row) => row.name === 'method'));
    tables.gauges.show(processes.flatMap((process) => process.gauges));
    tables.events.show(rows.filter((row) => row.name !== 'method'));
    tables.losses.show([...this.processes.flatMap((process) => process.losses), ...(one ? [] : report.losses)],
      one && report.processes.length > 1 ? `In this process: ${one.wholeness}` : report.wholeness);
    tables.notices.show(report.notices.filter(({ pids }) => !one || pids.length === 0 || pids.includes(one.pid)));
  }

  showPauses() {
    const watched = this.processes.filter((process) => process.pauses || process.dots.at.length > 0);
    this.paused = watched.filter((process) => process.pauses?.count > 0 || process.dots.at.length > 0);
    const reason = watched.length === 0 ? 'Pauses were not watched: the runtime has no such event, or --events left it out.'
      : this.paused.length === 0 && (watched.some((process) => process.hasPolledStops)
        ? 'Stopped time was polled from the runtime\'s own counters, which do not tell single pauses apart. Its share is under Processes.'
        : 'No pause was seen.');
    byId('all-pauses').hidden = !showUnless(byId('pauses'), reason || null);
    if (reason) return;
    this.verdicts.show(watched);
    this.showSlowPauses(watched.filter((process) => process.slow));
    this.showDistribution(this.paused.filter(({ pauses }) => pauses?.histogram.length > 0));
  }

  showSlowPauses(judged) {
    const { report } = this;
    const listed = judged.flatMap(({ slow }) => slow.longest);
    const count = sumOf(judged, ({ slow }) => sumOf(slow.counts));
    byId('slow-table').hidden = listed.length === 0;
    this.tables.slowPauses.show(listed, null, [
      `A pause is slow from ${formatRoundTime(report.slowPause)}.`,
      listed.length < count && `There were ${formatCount(count)}, and each process's ${report.maxSlowListed} longest are listed.`,
      listed.some((pause) => pause.toSafepoint !== null) && '“To stop” is the wait for the safepoint.',
      listed.some((pause) => pause.cpu !== null) && '“Run queue” is the wait for a CPU. It and “On CPU” add up all threads, so they can exceed the pause.',
    ].filter(Boolean).join(' '));
  }

  showDistribution(known) {
    if (known.length === 0) {
      this.distribution.showNothing('This report has no histogram of its pauses. Their percentiles, where known, are under Events.');
      return;
    }
    const [{ pauses }] = known;
    const percentiles = known.length > 1 ? '' : `Half took at most ${formatTime(pauses.p50)}, and 99 in 100 at most ${formatTime(pauses.p99)}. `;
    const estimate = known.some((process) => process.pauses.estimated) ? ' Counts are estimated from the pauses that were timed.' : '';
    const { label, colour } = known.length > 1 ? { label: `${formatCount(known.length)} processes`, colour: 'series-rest' } : groupsAmong(this.groups, known)[0];
    plotDistribution(this.distribution, [{ label, colour, histogram: known.flatMap((process) => process.pauses.histogram) }],
      `${percentiles}Lengths are within 3.2%, so a pause at an edge may be in the next bar.${estimate}`);
  }

  // All that follows the zoom.
  showStretch() {
    this.showPausesInStretch();
    this.memory.show(this.processes, this.groups);
    this.showClassLoads();
  }

  showPausesInStretch() {
    const { report, paused, groups, view } = this;
    const longest = longestPauses(paused, view, maxDots);
    if (paused.some(({ timeline, dots }) => timeline || dots.at.length > 0)) {
      plotPauses(this.pausePlot, report, paused, groups, longest);
    } else {
      this.pausePlot.showNothing(noTimeline);
    }
    this.pausedPlot.figure.hidden = !paused.some((process) => process.timeline);
    if (!this.pausedPlot.figure.hidden) {
      plotSlices(this.pausedPlot, report, paused, groups, {
        member: 'paused', title: 'Stopped', format: formatTime, formatTick: formatRoundTime,
        wasPartlyObserved: (process) => process.pauses?.partlyObserved,
      });
    }

    const pauses = longest.pauses.slice(0, ReportPage.maxPausesListed);
    const stretch = `from ${formatMoment(view.from)} to ${formatMoment(view.until)}`;
    const thinned = paused.find(isThinned);
    this.tables.pauses.show(pauses, view.isZoomed ? `No pause is known ${stretch}.` : 'The report does not say when its pauses came.', [
      view.isZoomed && `Only those ${stretch}, as in the charts.`,
      pauses.length < longest.inStretch && `This lists the ${formatCount(pauses.length)} longest of ${formatCount(longest.inStretch)}. Zoom in, or choose a process, for others.`,
      thinned && `A timeline keeps only the ${formatCount(thinned.timeline.pauses.took.length)} longest pauses of its process.`,
      paused.some((process) => !process.timeline) && 'Without a timeline, only slow pauses are listed.',
    ].filter(Boolean).join(' '));
  }

  showClassLoads() {
    const watched = this.processes.filter((process) => process.classLoads !== null);
    const loaders = watched.filter((process) => process.classLoads > 0);
    const plotted = loaders.filter((process) => !process.hasPolledLoads);
    const reason = watched.length === 0 ? 'Class loading was not watched: the runtime has no such event, or --events left it out.'
      : loaders.length === 0 ? 'No class load was seen.'
        : !plotted.some((process) => process.timeline) && `${countOf(sumOf(loaders, (process) => process.classLoads), 'class load')}. ${plotted.length === 0 ? polledLoads : noTimeline}`;
    if (!showUnless(byId('classes'), reason || null)) return;
    plotSlices(this.classPlot, this.report, plotted, this.groups, {
      member: 'classLoads', title: 'Loads', format: (count) => countOf(count, 'load'), formatTick: formatCount,
      wasPartlyObserved: (process) => process.rows.some((row) => row.name === 'class_load' && row.partlyObserved),
    });
  }

  showMethods(rows) {
    const called = rows.filter((row) => row.count > 0);
    const reason = rows.length === 0 ? 'Methods were not traced. Run hookline with --methods for a flame graph and a table of them.'
      : called.length === 0 && 'Methods were traced, and no call was seen.';
    if (showUnless(byId('methods'), reason || null)) this.tables.methods.show(called);
  }
}

startPage((data) => new ReportPage(new Report(data)));
