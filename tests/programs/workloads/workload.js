// See harness/workloads.py. It needs --expose-gc. V8 writes its own account of collections and
// deoptimisations to standard output, under --trace-gc and --trace-deopt.
"use strict";
const fs = require("fs");
const os = require("os");
const path = require("path");
const v8 = require("v8");
const { pathToFileURL } = require("url");
const { Worker, isMainThread } = require("worker_threads");

const counts = new Map();
const add = (name, amount = 1) => counts.set(name, (counts.get(name) ?? 0) + amount);
let kept = [];

function collect() {
  for (let round = 0; round < 30; round++) kept = Array.from({ length: 30000 }, (_, at) => ({ at, text: `item ${at}` }));
}

function deoptimise() {
  const sum = new Function("a", "b", `return a + b + ${counts.size};`);
  for (let round = 0; round < 2e6; round++) sum(round, 1);
  sum("text", {});
}

// Each kind of file once. A second load finds it in the cache.
async function load() {
  const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "modules-")));
  const made = (name, text) => (fs.writeFileSync(path.join(folder, name), text), path.join(folder, name));
  for (const name of ["plain.js", "crème.js", "模块.js"]) {
    const file = made(name, "exports.name = 1;");
    require(file);
    require(file);
    add(`class_load|${file}`);
  }
  const common = made("imported.js", "exports.name = 1;");
  const module = pathToFileURL(made("module.mjs", "import './imported.js'; import 'node:os';")).href;
  await import(module);
  for (const name of [common, module, "node:dgram"]) add(`class_load|${name}`);
  require("dgram");
  const broken = made("broken.js", "no such ( syntax");
  try {
    require(broken);
  } catch {
    add(`class_load|${broken}`, 0);
  }
  fs.rmSync(folder, { recursive: true });
}

async function raise() {
  const overflow = () => overflow() + 1;
  const rethrown = () => {
    try {
      throw new RangeError("passes through");
    } finally {
      kept = [];
    }
  };
  const plain = () => {
    throw "text";
  };
  for (let round = 0; round < 20; round++) {
    for (const action of [plain, async () => plain(), rethrown, overflow, () => JSON.parse("{"), () => kept[9].name, () => process.chdir("/no/such")]) {
      try {
        await action();
      } catch {
        add("exception");
      }
    }
  }
}

function block(milliseconds) {
  const began = performance.now();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
  add("loop_stall");
  add("loop_stall_ns", Math.round((performance.now() - began) * 1e6));
}

// In a timer, after I/O and in an immediate, with long waits in between.
async function stall() {
  const rest = () => new Promise((resolve) => setTimeout(resolve, 150));
  for (const next of [rest, () => fs.promises.stat("/"), () => new Promise(setImmediate)]) {
    await rest();
    await next();
    block(300);
  }
  await rest();
}

async function work() {
  await load();
  await new Promise((resolve) => new Worker(__filename).on("exit", resolve));
  collect();
  deoptimise();
}

function account() {
  const profiler = new v8.GCProfiler();
  profiler.start();
  gc();
  counts.set("heap_after_gc", profiler.stop().statistics.at(-1).afterGC.heapStatistics.usedHeapSize);
  fs.writeSync(1, ["account", ...[...counts].map(([name, count]) => `${name}=${count}`)].join("\t") + "\n");
}

if (isMainThread) {
  account();
  process.stdin.on("data", (line) => ({ work, raise, stall })[line.toString().trim()]().then(account));
} else {
  collect();
}
