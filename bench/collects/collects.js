// Replaces the entries of a large cache. --trace-gc has its count and its time. See accuracy.py.
"use strict";
const fs = require("fs");
const v8 = require("v8");

const cache = new Array(200_000).fill(null);
fs.writeSync(1, "ready\n");
fs.readSync(0, Buffer.alloc(1));
for (let number = 0; number < 6_000_000; number++) cache[number % cache.length] = { number, text: `entry ${number}` };
const profiler = new v8.GCProfiler();
profiler.start();
gc();
fs.writeSync(1, `account 0 0 ${profiler.stop().statistics.at(-1).afterGC.heapStatistics.usedHeapSize}\n`);
process.reallyExit(0);
