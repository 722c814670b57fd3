// Lets the reader choose what the flame graph shows: methods, or the stacks of one kind of event.
'use strict';

// By their keys in a process's `trees`.
const flameSubjects = {
  methods: { title: 'Methods', noun: 'call' },
  exceptions: { title: 'Exceptions', noun: 'exception' },
  explicit_collections: { title: 'Explicit collections', noun: 'collection' },
  lock_waits: { title: 'Lock waits', noun: 'wait' },
  lock_holders: { title: 'Lock holders', noun: 'sample', note: 'The code that held the lock while other threads waited for it.' },
  slow_pauses: { title: 'Slow pauses', noun: 'slow pause' },
};

class FlameChoice {
  constructor(section, report) {
    Object.assign(this, { section, report, graph: new FlameGraph(byId('flame')), menu: byId('flame-subject') });
    this.menu.addEventListener('change', () => this.draw());
  }

  show(processes) {
    this.processes = processes;
    const chosen = this.menu.value;
    const keys = Object.keys(flameSubjects).filter((key) => this.withTree(key).length > 0);
    this.menu.replaceChildren(...keys.map((key) => element('option', { value: key }, flameSubjects[key].title)));
    if (keys.includes(chosen)) this.menu.value = chosen;
    const hasMethods = processes.some(({ rows }) => rows.some((row) => row.name === 'method' && row.count > 0));
    const reason = hasMethods ? 'This report has no call paths, only the totals of each method.'
      : 'There is no call path or stack to draw. --methods records the paths of calls, and --stacks the code behind exceptions, explicit collections, lock waits and slow pauses.';
    this.graph.show(null);
    if (showUnless(this.section, keys.length === 0 ? reason : null)) this.draw();
  }

  findMethod(method) {
    if (this.withTree('methods').length === 0) return;
    if (this.menu.value !== 'methods') {
      this.menu.value = 'methods';
      this.draw();
    }
    this.graph.find(method);
  }

  withTree(key) {
    return this.processes.filter(({ trees }) => trees[key]?.depth.length > 0);
  }

  draw() {
    const key = this.menu.value;
    const { noun, note } = flameSubjects[key];
    const tree = new CallTree(this.report.texts, this.withTree(key), key);
    this.graph.show(tree, noun);
    const taken = tree.total.calls[0];
    const events = Math.max(sumOf(this.processes, ({ trees }) => trees[key].events ?? 0), taken);
    byId('flame-coverage').textContent = key === 'methods' ? '' : note ?? `A stack was taken for ${formatCount(taken)} of ${countOf(events, noun)}.`;
  }
}
