// A harbour office on the TypeScript SDK, over streamable HTTP on loopback. It prints its port.
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [packages, kind, port, ledger] = process.argv.slice(2);
const require = createRequire(`${packages}/`);
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const {
  StreamableHTTPServerTransport,
} = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { z } = require("zod");

const note = (line) => appendFileSync(ledger, `${line}\n`);
const said = (text) => ({ content: [{ type: "text", text }] });
const annotations = { readOnlyHint: true };

function office() {
  const server = new McpServer({ name: "harbour", version: "1" });
  const chart = { inputSchema: { berth: z.string() }, outputSchema: { depth: z.number() } };
  server.registerTool("chart", { ...chart, annotations }, async ({ berth }, extra) => {
    const params = { progressToken: extra._meta.progressToken, progress: 1, total: 2 };
    await extra.sendNotification({ method: "notifications/progress", params });
    await new Promise((resolve) => setTimeout(resolve, 100));
    const content = [
      { type: "text", text: `${berth} for ${extra.requestInfo.headers.authorization}` },
      { type: "image", data: "AAEC", mimeType: "image/png" },
    ];
    return { content, structuredContent: { depth: 4.5 } };
  });
  const inputSchema = { boat: z.string() };
  const moor = server.registerTool("moor", { inputSchema }, async ({ boat }, { signal }) => {
    note(boat);
    if (boat === "wreck") process.exit(1);
    if (boat === "slow") {
      await new Promise((resolve) => signal.addEventListener("abort", resolve));
      note("cancelled");
    }
    return said(`Moored ${boat}`);
  });
  server.registerTool("tighten", { annotations }, async () => {
    moor.update({ paramsSchema: { boat: z.string().max(2) } });
    return said("Done");
  });
  return server;
}

const sessions = new Map();

async function newTransport() {
  const transport = new StreamableHTTPServerTransport(
    kind === "sessions"
      ? { sessionIdGenerator: randomUUID, onsessioninitialized: (id) => sessions.set(id, transport) }
      : { sessionIdGenerator: undefined, enableJsonResponse: true },
  );
  await office().connect(transport);
  return transport;
}

const listener = createServer(async (request, response) => {
  const id = request.headers["mcp-session-id"];
  const transport = id ? sessions.get(id) : await newTransport();
  if (transport) await transport.handleRequest(request, response);
  else response.writeHead(404).end();
});
listener.listen(Number(port), "127.0.0.1", () => console.log(listener.address().port));
