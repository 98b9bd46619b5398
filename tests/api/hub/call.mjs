// Calls one function of @huggingface/hub: node call.mjs HUB_URL FUNCTION PARAMETERS_AS_JSON
import process from "node:process";

// biome-ignore lint/correctness/noUnresolvedImports: The test installs it beside a copy of this file.
const hub = await import("@huggingface/hub");
const [hubUrl, name, parameters] = process.argv.slice(2);

async function plain(result) {
  if (result instanceof Blob) return Buffer.from(await result.arrayBuffer()).toString("hex");
  if (!result?.[Symbol.asyncIterator]) return result;
  const items = [];
  for await (const item of result) items.push(item);
  return items;
}

// The client reports its downloads here, which would spoil the JSON.
console.debug = console.error;
console.log(JSON.stringify(await plain(await hub[name]({ ...JSON.parse(parameters), hubUrl }))));
