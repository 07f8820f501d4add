// The order service of shop.py, in Node.
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const [fd, journal] = process.argv.slice(2);
const orders = new Map([
  ["A1", { id: "A1", customer_id: "alice", paid: 50.3 }],
  ["B2", { id: "B2", customer_id: "bob", paid: 20 }],
]);

createServer(async (request, response) => {
  const send = (status, body) =>
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  const order = orders.get(decodeURIComponent(request.url.split("/")[2]));
  if (!order) return send(404, { detail: "No such order." });
  if (request.method === "GET") return send(200, order);
  const { amount, reason } = await json(request);
  const done = { order_id: order.id, amount: String(amount), user: request.headers["x-user-id"] };
  appendFileSync(journal, JSON.stringify({ ...done, key: request.headers["idempotency-key"] }) + "\n");
  if (reason === "die") process.kill(process.pid, "SIGKILL");
  else if (reason === "redirect") response.writeHead(307, { location: request.url }).end();
  else if (reason === "502") response.writeHead(502).end();
  else if (reason !== "hang") send(200, done);
}).listen({ fd: Number(fd) });
