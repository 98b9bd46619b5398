// The request, as a form or as JSON. The text is what is planned, so the server judges it as typed.

import { byId, choices, h } from "./dom.js";
import { Form } from "./form.js";
import { parse, pretty } from "./json.js";
import { planOf } from "./server.js";

const PAUSE_MS = 150;

export class Editor {
  #planning;
  #timer;

  constructor(schema, recipes, planned) {
    this.planned = planned;
    this.form = new Form(byId("form"), schema, (request) => this.#setText(request));
    byId("json").addEventListener("input", () => this.#changed());
    choices(byId("modes"), ["Form", "JSON"], (mode) => this.#switchTo(mode));
    const load = () => {
      const request = structuredClone(recipes[byId("recipe").selectedIndex].request);
      this.form.show(request);
      this.#setText(request);
    };
    byId("recipe").append(...recipes.map(({ title }) => h("option", {}, title)));
    byId("recipe").addEventListener("change", load);
    load();
  }

  #switchTo(mode) {
    if (mode === "Form") {
      try {
        const request = parse(byId("json").value);
        if (!Form.canShow(request)) throw new Error("it needs a list of tensors");
        this.form.show(request);
      } catch (error) {
        this.#report([{ pointer: "", detail: `The form cannot show this JSON: ${error.message}` }]);
        return false;
      }
    }
    byId("form").hidden = mode !== "Form";
    byId("json").hidden = mode === "Form";
    return true;
  }

  #setText(request) {
    byId("json").value = pretty(request);
    this.#changed();
  }

  #changed() {
    // Until the new plan comes, nothing of the old one can be taken by mistake.
    byId("results").inert = true;
    this.#planning?.abort();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#plan(), PAUSE_MS);
  }

  async #plan() {
    const { signal } = (this.#planning = new AbortController());
    const outcome = await planOf(byId("json").value, signal).catch((error) => error);
    if (signal.aborted) return;
    const failed = outcome instanceof Error;
    this.#report(failed ? (outcome.faults ?? [{ pointer: "", detail: `No answer: ${outcome.message}` }]) : []);
    byId("results").classList.toggle("stale", failed);
    byId("results").inert = failed;
    if (!failed) this.planned(outcome);
  }

  #report(faults) {
    this.form.mark(faults);
    const item = ({ pointer, detail }) => {
      const onclick = () => (byId("form").hidden ? byId("json").focus() : this.form.focus(pointer));
      return h("li", {}, pointer ? [h("button", { class: "plain mono", onclick }, pointer), ": "] : [], detail);
    };
    byId("faults").replaceChildren(...faults.map(item));
    byId("json").ariaInvalid = faults.length ? "true" : null;
  }
}
