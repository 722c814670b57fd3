// The call paths or the stacks of some processes as one tree, in arrays. A frame is its place in
// depth-first order, so the frames under it are those from there up to `end`. Frame 0 is the root.
'use strict';

class CallTree {
  // `key` names one of each process's `trees`. In a tree of stacks, `calls` counts the events.
  constructor(texts, processes, key) {
    this.isOfCalls = key === 'methods';
    const several = processes.length > 1;
    this.size = 1 + sumOf(processes, (process) => process.trees[key].depth.length + (several ? 1 : 0));
    this.names = new Array(this.size);
    this.isMethod = new Uint8Array(this.size);
    this.caller = new Int32Array(this.size);
    this.depth = new Int32Array(this.size);
    this.self = { time: new Float64Array(this.size), calls: new Float64Array(this.size) };

    let frame = 0;
    const stack = [];
    const add = (name, depth) => {
      this.names[frame] = name;
      this.depth[frame] = depth;
      this.caller[frame] = depth === 0 ? -1 : stack[depth - 1];
      stack[depth] = frame;
      return frame++;
    };
    add(several ? 'All processes' : processes[0].name, 0);
    for (const { name, trees: { [key]: calls } } of processes) {
      if (several) add(name, 1);
      calls.depth.forEach((depth, path) => {
        const added = add(texts[calls.names[calls.method[path]]], depth + (several ? 2 : 1));
        this.isMethod[added] = 1;
        this.self.time[added] = calls.self[path];
        this.self.calls[added] = calls.count[path];
      });
    }
    this.addUp();
  }

  addUp() {
    this.total = { time: this.self.time.slice(), calls: this.self.calls.slice() };
    this.end = this.depth.map((_, frame) => frame + 1);
    for (let frame = this.size - 1; frame > 0; --frame) {
      const caller = this.caller[frame];
      this.total.time[caller] += this.total.time[frame];
      this.total.calls[caller] += this.total.calls[frame];
      this.end[caller] = Math.max(this.end[caller], this.end[frame]);
    }
  }

  contains(outer, frame) {
    return outer <= frame && frame < this.end[outer];
  }

  // Those that have any weight, the heaviest first.
  callees(frame, weight) {
    const total = this.total[weight];
    const found = [];
    for (let callee = frame + 1; callee < this.end[frame]; callee = this.end[callee]) {
      if (total[callee] > 0) found.push(callee);
    }
    return found.sort((a, b) => total[b] - total[a]);
  }

  // The frames whose name passes, the heaviest first, and their weight with nested ones counted once.
  search(passes, weight) {
    const total = this.total[weight];
    const frames = [];
    let covered = 0;
    let coveredUntil = 0;
    for (let frame = 1; frame < this.size; ++frame) {
      if (!this.isMethod[frame] || total[frame] === 0 || !passes(this.names[frame])) continue;
      frames.push(frame);
      if (frame < coveredUntil) continue;
      covered += total[frame];
      coveredUntil = this.end[frame];
    }
    return { frames: frames.sort((a, b) => total[b] - total[a]), covered };
  }
}
