// Obeys the commands of tests/harness/planted.py, one to a line. Needs --expose-gc.
const kept = [];
const cache = [];
let cached = 0;

function obey(verb, amount) {
  if (verb === "collect") gc();
  for (let count = 0; count < amount * 1000; count++) {
    if (verb === "fill") kept.push([[count]]);
    if (verb === "leak") kept.push(new Array(125).fill(count));
    if (verb === "serve") cache[cached++ % 20000] = new Array(125).fill(count);
    if (verb === "leak" || verb === "serve") globalThis.garbage = new Array(500).fill(count);
  }
}

require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const [verb, amount] = line.split(" ");
  obey(verb, Number(amount));
  console.log("done");
});
