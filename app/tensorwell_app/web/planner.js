// Keeps the plan in step with the request, and says so whenever it is not.

import { byId, h } from "./dom.js";
import { EMPTY } from "./editor.js";
import { call, planOf } from "./server.js";

const PAUSE_MS = 150;
const HEARTBEAT_MS = 4000;
/** The statuses that blame the request. After any other, the same request may well succeed. */
const REFUSALS = [400, 413, 422];
const STATES = {
  current: "The plan is up to date.",
  empty: "Add a tensor, or paste a request as JSON.",
  waiting: "Waiting for the server…",
  refused: "",
  failed: "The plan failed, and the page will keep trying:",
  silent: "The server is not answering. The page will keep trying.",
};
const RETRIED = ["waiting", "failed", "silent"];

export class Planner {
  #text;
  #planning;
  #timer;
  #state;
  #unanswered;
  #isAsking = false;

  constructor({ planned, faulted }) {
    Object.assign(this, { planned, faulted });
    setInterval(() => document.hidden || this.#beat(), HEARTBEAT_MS);
  }

  plan(text = this.#text) {
    this.#text = text;
    this.#planning?.abort();
    clearTimeout(this.#timer);
    if (text === EMPTY) {
      this.#become("empty", []);
    } else {
      this.#become("waiting");
      this.#timer = setTimeout(() => this.#ask(), PAUSE_MS);
    }
  }

  async #ask() {
    this.#planning = new AbortController();
    const { signal } = this.#planning;
    this.#isAsking = true;
    const outcome = await planOf(this.#text, signal).catch((error) => error);
    if (signal.aborted) return;
    this.#isAsking = false;
    if (!(outcome instanceof Error)) {
      this.#become("current", []);
      this.planned(outcome);
    } else if (REFUSALS.includes(outcome.status)) {
      this.#become("refused", outcome.faults);
    } else if (outcome.status) {
      this.#become("failed", [], outcome.message);
    } else {
      this.#become("silent", []);
    }
  }

  /** A server is silent if a probe fails, or is still unanswered when the next one is due. */
  async #beat() {
    this.#unanswered?.abort();
    const probe = new AbortController();
    this.#unanswered = probe;
    const answer = await call("/healthz", { signal: probe.signal }).catch(() => undefined);
    if (answer) this.#unanswered = undefined;
    if (answer && this.#state === "silent") this.plan();
    if (answer && this.#state === "failed" && !this.#isAsking) this.#ask();
    if (!answer && this.#state !== "empty") this.#become("silent", []);
  }

  /** Faults stay as they are unless new ones are given. */
  #become(state, faults, reason = "") {
    this.#state = state;
    if (faults) this.faulted(faults);
    byId("build").dataset.state = state;
    const message = `${STATES[state]} ${reason}`.trim();
    const retry = h("button", { class: "plain retry", onclick: () => this.plan() }, "Try again");
    // Writing the same message again would take the focus from its button.
    if (byId("status").firstChild?.data !== message) {
      byId("status").replaceChildren(message, ...(RETRIED.includes(state) ? [retry] : []));
    }
    // Nothing of an old plan can be taken by mistake.
    byId("results").inert = state !== "current";
  }
}
