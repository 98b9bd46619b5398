// Calls to the server that this page came from.

import { parse } from "./json.js";
import { askForKey, key } from "./key.js";

export class Problem extends Error {
  constructor({ status, detail, errors }) {
    super(detail);
    this.status = status;
    this.faults = errors ?? [{ pointer: "", detail }];
  }
}

/** Relative to the page, so that it works under a proxy's prefix. */
export const address = (path) => new URL(`.${path}`, location.href).href;

async function send(path, secret, { headers, ...options } = {}) {
  const allHeaders = { ...headers, ...(secret && { Authorization: `Bearer ${secret}` }) };
  // With a sample in its cache, a browser answers for the whole file before the server has agreed to send it.
  const response = await fetch(address(path), { headers: allHeaders, cache: "no-store", ...options });
  if (response.ok) return response;
  const { status } = response;
  const problem = await response.json().catch(() => undefined);
  throw new Problem({ detail: `the server answered ${status}`, ...problem, status });
}

/** A call that is refused for its key asks for another, and is then sent again. */
export async function call(path, options) {
  const secret = key.get();
  try {
    return await send(path, secret, options);
  } catch (error) {
    if (error.status !== 401) throw error;
    if (key.get() === secret) await askForKey((typed) => send("/v1/info", typed), options?.signal);
    return call(path, options);
  }
}

export const getJson = async (path, signal) => (await call(path, { signal })).json();

export async function planOf(body, signal) {
  return parse(await (await call("/v1/plan", { method: "POST", body, signal })).text());
}

export function fileFrom(plan, offset, signal, length = plan.size) {
  const body = JSON.stringify(plan.request);
  return call(`/v1/tensors?offset=${offset}&length=${length}&etag=${plan.etag}`, { method: "POST", body, signal });
}

export async function bytesOf(plan, offset, length, signal) {
  const headers = { Range: `bytes=${offset}-${offset + length - 1}` };
  const response = plan.url ? call(plan.url, { headers, signal }) : fileFrom(plan, offset, signal, length);
  return (await response).arrayBuffer();
}
