// The application that web.py describes, on the http module. Usage: orders.js PORT
"use strict";
const http = require("http");

class InvalidOrder extends Error {}

const recent = [];

function price(order) {
  const lines = order.items.map((item) => {
    if (item.quantity < 1) throw new InvalidOrder(`no quantity for ${item.sku}`);
    return { sku: item.sku.toUpperCase(), cents: item.quantity * item.cents, tags: item.tags.sort() };
  });
  const invoice = { customer: order.customer, lines, cents: lines.reduce((sum, line) => sum + line.cents, 0) };
  if (recent.push(invoice) > 500) recent.shift();
  return invoice;
}

function onlyRaise(count) {
  for (let done = 0; done < count; done++) {
    try {
      throw done;
    } catch {}
  }
  return {};
}

function application(path, body) {
  try {
    return [200, path === "/raise" ? onlyRaise(body) : price(body)];
  } catch (error) {
    return [422, { error: error.message }];
  }
}

http.createServer((request, response) => {
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", () => {
    const [status, result] = application(request.url, JSON.parse(Buffer.concat(chunks)));
    response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(result));
  });
}).listen(Number(process.argv[2]), "127.0.0.1");
