// From a signature in the editor to a request. The server says what is a signature, and judges it and its lengths.

import { byId, h } from "./dom.js";
import { isJson, step, tidy } from "./json.js";
import { Marks } from "./marks.js";
import { call } from "./server.js";

const ROUTE = "/v1/signatures/sample";
const OWN = "/signature";
const isOwn = ({ pointer }) => pointer.startsWith(OWN);

function rangeText({ min, max }) {
  if (max === undefined || max === null) return min ? `at least ${min}` : "any length";
  return `from ${min ?? 0} to ${max}`;
}

/** The range of each length that is not a number, in a signature that the server has accepted. */
function openLengths({ dims, tensors }) {
  const ranges = new Map(Object.entries(dims ?? {}).map(([name, range]) => [name.trim(), range]));
  const open = (length, unnamed) => {
    if (length === null || Number(length) === -1) return [unnamed];
    return typeof length === "string" && /\p{L}/u.test(length) ? [length.trim()] : [];
  };
  const names = tensors.flatMap(({ name, shape }) => shape.flatMap((length, axis) => open(length, `${name}.${axis}`)));
  return new Map(names.map((name) => [name, rangeText(ranges.get(name) ?? {})]));
}

export class SignaturePanel {
  #panel = byId("signature");
  #marks = new Marks(byId("lengths"));
  #typed = new Map(); // By pointer, so that it outlasts edits of the signature.
  #lengths; // Undefined until the server has accepted the signature.
  #text;
  #asking;

  constructor(editor) {
    this.editor = editor;
    this.#panel.addEventListener("input", ({ target }) => this.#typed.set(target.dataset.pointer, target.value));
    this.#panel.addEventListener("submit", (event) => {
      event.preventDefault();
      if (this.#lengths) this.#makeRequest();
      else this.#examine();
    });
    byId("to-signature").addEventListener("click", () => this.#panel.querySelector("input, button").focus());
  }

  /** Takes the faults of a plan. They go on to the editor, unless they say that the text is a signature. */
  report(faults) {
    this.#asking?.abort();
    this.#text = this.editor.text;
    if (!faults.some(({ detail }) => detail.includes(` or ${ROUTE} `)) || !isJson(this.#text)) {
      this.#show(false);
      this.editor.report(faults);
      return;
    }
    this.#examine();
  }

  /** With no lengths, the server's answer says whether the signature itself is sound. */
  async #examine() {
    const answer = await this.#sample();
    if (!answer) return;
    const own = answer.faults.filter(isOwn);
    const isAccepted = answer.faults.every(({ pointer }) => pointer && !isOwn({ pointer }));
    if (this.#panel.hidden) this.editor.showJson();
    this.editor.report(own.map(({ pointer, detail }) => ({ pointer: pointer.slice(OWN.length), detail })));
    this.#lengths = isAccepted ? openLengths(JSON.parse(this.#text)) : undefined;
    this.#list(this.#lengths ?? []);
    this.#note(isAccepted ? [] : answer.faults);
    this.#show(true);
  }

  #show(isShown) {
    this.#panel.hidden = !isShown;
    const textContent = isShown ? "This is a signature. Make a request from it…" : "";
    Object.assign(byId("to-signature"), { hidden: !isShown, textContent });
  }

  #list(lengths) {
    const field = (name, pointer, hint) => {
      const value = this.#typed.get(pointer);
      const input = h("input", { name, value, "data-pointer": pointer, inputmode: "numeric", autocomplete: "off" });
      return h("label", { class: "field" }, h("span", {}, h("code", {}, name), ` ${hint}`), input);
    };
    const fields = [...lengths].map(([name, range]) => field(name, `/dims${step(name)}`, range));
    byId("lengths").replaceChildren(...fields, field("seed", "/seed", "optional"));
  }

  #note(faults) {
    const text = faults.some(isOwn) ? ["Correct the errors in the signature first."] : faults.map((f) => f.detail);
    byId("signature-note").textContent = text.join(". ");
  }

  async #makeRequest() {
    const given = (pointer) => this.#typed.get(pointer)?.trim() || undefined;
    const dims = [...this.#lengths.keys()].map((name) => [name, given(`/dims${step(name)}`)]);
    const answer = await this.#sample(Object.fromEntries(dims), given("/seed"));
    if (!answer) return;
    if (answer.request) {
      this.#show(false);
      this.editor.load(tidy(answer.request));
      byId("json").focus();
      return;
    }
    // The server names all the missing lengths in one fault, which is shown at each of them instead.
    const blanks = dims.filter(([, length]) => !length);
    const missing = blanks.map(([name]) => ({ pointer: `/dims${step(name)}`, detail: "give a length" }));
    const others = answer.faults.filter(({ pointer }) => pointer !== "/dims" || !missing.length);
    byId("sample-signature").focus(); // With no field in focus, every message gets its room.
    this.#note(this.#marks.show([...missing, ...others]));
    this.#panel.querySelector("[aria-invalid]")?.focus();
  }

  /** The request's text or the faults, or undefined if the editor has moved on. */
  async #sample(dims = {}, seed = null) {
    this.#asking?.abort();
    this.#asking = new AbortController();
    const { signal } = this.#asking;
    // The signature goes as it was typed, which keeps every digit of its bounds.
    const body = `{"signature": ${this.#text}, "dims": ${JSON.stringify(dims)}, "seed": ${JSON.stringify(seed)}}`;
    const answer = await call(ROUTE, { method: "POST", body, signal })
      .then(async (response) => ({ request: await response.text(), faults: [] }))
      .catch((error) => ({ faults: error.faults ?? [{ pointer: "", detail: "The server is not answering." }] }));
    return signal.aborted || this.#text !== this.editor.text ? undefined : answer;
  }
}
