// A soak's target; worker.c has the protocol. Its event loop never runs, so nothing collects between jobs.
"use strict";
const fs = require("fs");
const v8 = require("v8");

const line = Buffer.alloc(64);
fs.writeSync(1, `ready ${process.pid}\n`);
for (let length; (length = fs.readSync(0, line)) > 0; ) {
  const steps = Number(line.toString("latin1", "work ".length, length));
  const profiler = new v8.GCProfiler();
  let sum = 0;
  let caught = 0;
  profiler.start();
  for (let number = 0; number < steps; number++) {
    sum = (sum * 31 + number) % 1000003;
    try {
      if (sum % 8 === 0) throw new RangeError();
    } catch {
      caught++;
    }
  }
  gc();
  const collections = profiler.stop().statistics.length;
  fs.writeSync(1, `${sum} gc=${collections} gc_pause=${collections} exception=${caught}\n`);
}
