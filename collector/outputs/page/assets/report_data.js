// The data of page_data.cpp, with its columns turned into rows and its numbered texts looked up.
'use strict';

// Turns a column of steps, each from the number before, back into the numbers.
function addUpSteps(steps) {
  let sum = 0;
  return steps.map((step) => sum += step);
}

class Report {
  constructor(data) {
    Object.assign(this, data);
    for (const process of this.processes) {
      this.readRows(process);
      this.readPauses(process);
      if (process.timeline) process.timeline.slices.at = addUpSteps(process.timeline.slices.sinceLast);
      for (const history of [process.memory.heap, process.memory.resident]) {
        history.at = addUpSteps(history.sinceLast);
        history.high = history.spread.map((spread, at) => history.low[at] + spread);
      }
      for (const item of [...process.losses, ...process.gauges]) item.process = process;
      process.hasPolledStops = process.pauses?.count === null;
      process.hasPolledLoads = process.rows.some((row) => row.name === 'class_load' && row.path === 'counter');
    }
    this.hasVmPauses = this.processes.some((process) => process.dots.isVmPause.includes(true));
    this.hasCalls = this.processes.some((process) => process.trees.methods.depth.length > 0);
    // A saved report may put a moment past its own end, and that must still be on the charts.
    this.length = Math.max(this.watched, maxOf(this.processes, ({ dots, memory }) =>
      Math.max(maxOf(dots.at), memory.heap.at.at(-1) ?? 0, memory.resident.at.at(-1) ?? 0, memory.killedAt ?? 0)));
  }

  readFrames(owner) {
    owner.frames = owner.frames.map((frame) => this.texts[frame]);
  }

  readRows(process) {
    const { rows } = process;
    const labels = addUpSteps(rows.labelSteps);
    process.rows = rows.count.map((count, at) => ({
      process, count,
      name: this.texts[rows.name[at]], labels: this.texts[labels[at]],
      path: this.texts[rows.path[at]], remarks: this.texts[rows.remarks[at]],
      total: rows.total[at], self: rows.self[at], p50: rows.p50[at], p99: rows.p99[at], max: rows.max[at],
      estimated: rows.estimated[at], partlyObserved: rows.partlyObserved[at],
    }));
    for (const { row, ...more } of process.rowStacks) {
      for (const stack of [...more.stacks, ...more.holders]) this.readFrames(stack);
      Object.assign(process.rows[row], more);
    }
  }

  // `dots` are the pauses whose moment is known: those of the timeline, and the slow pauses that it
  // lacks. `dots.slow` maps a dot's place to its slow pause.
  readPauses(process) {
    const { sinceLast = [], took = [], isVmPause = [] } = process.timeline?.pauses ?? {};
    const dots = { at: addUpSteps(sinceLast), took: [...took], isVmPause: [...isVmPause], slow: new Map() };
    for (const pause of process.slow?.longest ?? []) {
      this.readFrames(pause);
      pause.process = process;
      // The two lists may have read the clock at slightly different moments.
      const isClose = (a, b) => Math.abs(a - b) < pause.took / 4;
      let dot = dots.at.findIndex((at, place) => isClose(at, pause.at) && isClose(dots.took[place], pause.took) && !dots.slow.has(place));
      if (dot < 0) {
        dot = dots.at.push(pause.at) - 1;
        dots.took.push(pause.took);
        dots.isVmPause.push(pause.kind === 'vm_pause');
      }
      pause.dotAt = dots.at[dot];
      dots.slow.set(dot, pause);
    }
    process.dots = dots;
  }

  clockAt(ns) {
    return this.startedUnixMs === null ? '' : formatClock(this.startedUnixMs + Math.floor(ns / 1e6));
  }

  describeMoment(ns) {
    const clock = this.clockAt(ns);
    return formatMoment(ns) + (clock && ` (${clock})`);
  }
}
