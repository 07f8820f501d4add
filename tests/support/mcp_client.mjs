// The official TypeScript client. Reads a plan from standard input, and prints what it was given.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const { folder, major, server, calls } = JSON.parse(readFileSync(0, "utf8"));
const load = createRequire(`${folder}/`);
const [{ Client }, { StdioClientTransport }] = (
  major === 1
    ? ["sdk/client/index.js", "sdk/client/stdio.js"]
    : ["client", "client/stdio"]
).map((name) => load(`@modelcontextprotocol/${name}`));

const options = major === 1 ? {} : { versionNegotiation: { mode: "auto" } };
const client = new Client({ name: "test", version: "1" }, options);
await client.connect(new StdioClientTransport(server));
const { tools } = await client.listTools();
const results = [];
for (const [name, args] of calls) {
  const progress = [];
  const request = { name, arguments: args };
  const extra = { onprogress: (step) => progress.push(step.progress), timeout: 120000 };
  const sent = major === 1 ? client.callTool(request, undefined, extra) : client.callTool(request, extra);
  results.push(await sent.then((result) => ({ ...result, progress }), (error) => ({ thrown: `${error}` })));
}
const revision = client.getNegotiatedProtocolVersion?.();
await client.close();
console.log(JSON.stringify({ tools, results, revision }));
