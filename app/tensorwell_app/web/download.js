// Saving files, with a bar that shows a download's progress and cancels it.
// The bar is outside the results, since they are inert while the server does not answer.

import { byId, byteSize, h } from "./dom.js";
import { key } from "./key.js";
import { address, call, fileFrom } from "./server.js";

const NAME = "tensors.safetensors";
const [SMALL, MOST_IN_MEMORY] = [2 ** 26, 2 ** 30];

export function save(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function showBar(text, label = "Dismiss", onclick = hideBar) {
  byId("transfer").hidden = false;
  byId("transfer").classList.remove("failed");
  byId("transfer-text").textContent = text;
  Object.assign(byId("transfer-end"), { textContent: label, onclick });
}

function hideBar() {
  byId("transfer").hidden = true;
}

function showFailure(reason) {
  showBar(`Download file failed: ${reason}`);
  byId("transfer").classList.add("failed");
}

function showProgress(received, size) {
  byId("transfer-bar").value = received / size;
  byId("transfer-amount").textContent = `${byteSize(received)} of ${byteSize(size)}`;
}

async function fetchWhole(plan, signal) {
  if (plan.size > MOST_IN_MEMORY) {
    throw new Error(`${byteSize(plan.size)} would have to fit in this tab. Copy the code and run that instead.`);
  }
  const response = await (plan.url ? call(plan.url, { signal }) : fileFrom(plan, 0, signal));
  let received = 0;
  const counter = new TransformStream({
    transform(chunk, output) {
      received += chunk.length;
      showProgress(received, plan.size);
      output.enqueue(chunk);
    },
  });
  const blob = await new Response(response.body.pipeThrough(counter)).blob().catch(() => undefined);
  if (received !== Number(plan.size)) {
    throw new Error(`it broke off after ${byteSize(received)} of ${byteSize(plan.size)}. Nothing was saved.`);
  }
  if (!blob) throw new Error("this tab has no room for it. Copy the code and run that instead.");
  return blob;
}

function refusalIn(frame) {
  try {
    return JSON.parse(frame.contentDocument.querySelector("pre").textContent).detail;
  } catch {
    return undefined;
  }
}

/**
 * The browser streams the link to the disk. A trial request would take one of the server's streams, so the link is
 * opened once, in a frame. A file leaves the frame empty, and a refusal loads there, where it can be read.
 */
function openInFrame(url) {
  const onload = ({ target }) => showFailure(refusalIn(target) ?? "the server did not send the file.");
  document.body.append(h("iframe", { id: "transfer-frame", hidden: "", src: address(url), onload }));
}

/** A browser cannot send a key with a link. */
const suitsALink = (plan) => plan.url && !key.get() && plan.size > SMALL;

export async function download(plan) {
  const cancelling = new AbortController();
  const { signal } = cancelling;
  byId("transfer-frame")?.remove();
  showBar(`Downloading ${NAME}`, "Cancel download", () => {
    cancelling.abort();
    showBar("The download was cancelled. Nothing was saved.");
  });
  showProgress(0, plan.size);
  byId("transfer-progress").hidden = false;
  try {
    // HEAD takes no stream, and shows whether the server still answers without a key. The frame reports any refusal.
    if (suitsALink(plan)) await call(plan.url, { method: "HEAD", signal }).catch(() => signal.throwIfAborted());
    if (suitsALink(plan)) {
      openInFrame(plan.url);
      showBar(`The browser was asked to fetch ${NAME}. Follow or cancel it in the browser's list of downloads.`);
    } else {
      save(NAME, await fetchWhole(plan, signal));
      hideBar();
    }
  } catch (error) {
    if (!signal.aborted) showFailure(error.message);
  }
  byId("transfer-progress").hidden = true;
}
