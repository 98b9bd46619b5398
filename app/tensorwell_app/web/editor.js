// The request, as a form or as JSON. Its text is the one truth: it is planned, stored and undone as typed.

import { keepCaret } from "./caret.js";
import { byId, choices, h } from "./dom.js";
import { Form } from "./form.js";
import { isJson, parse, pretty, spanOf, tidy } from "./json.js";
import { Versions } from "./undo.js";

export const EMPTY = pretty({ tensors: [] });
const LONG_LINE = 100;
const MOST_FAULTS = 20; // The server lists no more.

/** The place that the server names in broken JSON. */
function spanOfSyntaxError(text, detail) {
  const [, line = 1, column = 1] = detail.match(/line (\d+),? column (\d+)/) ?? [];
  const earlier = text.split("\n").slice(0, line - 1);
  const start = earlier.reduce((sum, { length }) => sum + length + 1, column - 1);
  return [start, start + 1];
}

export class Editor {
  #json = byId("json");
  #faults = [];
  #versions;
  #pressMode;

  /** Starts from `text`, or from the first recipe. */
  constructor(schema, recipes, text, changed) {
    this.changed = changed;
    this.recipes = recipes.map(({ request }) => pretty(request));
    this.form = new Form(schema, (request, field) => this.#edited(pretty(request), field));
    this.#versions = new Versions(text ?? this.recipes[0]);
    this.#pressMode = choices(byId("modes"), ["Form", "JSON"], (mode) => this.#switchTo(mode));
    this.#json.addEventListener("input", (event) => this.#typed(event));
    byId("recipe").append(...recipes.map(({ title }) => h("option", {}, title)));
    byId("recipe").addEventListener("change", ({ target }) => this.load(this.recipes[target.selectedIndex - 1]));
    byId("new").addEventListener("click", () => this.load(EMPTY));
    for (const way of ["undo", "redo"]) byId(way).addEventListener("click", () => this.#travel(way));
    byId("fault-count").addEventListener("click", ({ target }) => {
      target.ariaExpanded = target.ariaExpanded !== "true";
    });
    addEventListener("keydown", (event) => this.#shortcut(event));
    this.#showText();
    this.#showForm();
  }

  get text() {
    return this.#versions.text;
  }

  /** Replaces the request, as one step that Undo takes back. */
  load(text) {
    if (text === this.text) return;
    this.form.rewind();
    this.#edited(text);
    this.#json.setSelectionRange(0, 0);
    this.#json.scrollTo(0, 0);
    this.#showForm();
  }

  showJson() {
    this.#switchTo("JSON");
  }

  /** Marks the faults in the form, and counts and lists them as buttons that lead to their places. */
  report(faults) {
    this.#faults = faults;
    this.form.mark(faults);
    this.#json.ariaInvalid = faults.length ? "true" : null;
    const item = (fault) => {
      const place = fault.pointer && [h("code", {}, fault.pointer), ": "];
      return h("li", {}, h("button", { class: "plain", onclick: () => this.#goTo(fault) }, place, fault.detail));
    };
    byId("faults").replaceChildren(...faults.map(item));
    const { length } = faults;
    const errors = `${length}${length < MOST_FAULTS ? "" : " or more"} error${length === 1 ? "" : "s"}`;
    Object.assign(byId("fault-count"), { hidden: !length, textContent: length ? errors : "" });
  }

  #edited(text, field) {
    this.#versions.record(text, field);
    this.#showText();
    this.changed(text);
  }

  #typed({ data, inputType }) {
    const { value } = this.#json;
    const isPasted = Math.abs(value.length - this.text.length) > 1;
    const isOneLongLine = value.length > LONG_LINE && !value.trim().includes("\n");
    // Typing never joins the step of a paste, or Undo would take both back.
    const field = inputType === "insertFromPaste" || data?.length > 1 ? undefined : "json";
    this.#edited(isPasted && isOneLongLine && isJson(value) ? tidy(value) : value, field);
  }

  #travel(way) {
    const before = this.text;
    this.#versions[way]();
    if (this.text === before) return;
    this.#edited(this.text);
    this.#showForm();
  }

  #shortcut(event) {
    const way = { z: event.shiftKey ? "redo" : "undo", y: "redo" }[event.key?.toLowerCase()];
    if (!way || !(event.ctrlKey || event.metaKey) || event.altKey || byId("build").hidden) return;
    if (event.target.matches("[type=search], [type=password], #signature *")) return;
    event.preventDefault();
    this.#travel(way);
  }

  #showText() {
    if (this.#json.value !== this.text) {
      const putBack = keepCaret(this.#json);
      this.#json.value = this.text;
      putBack(this.#json);
    }
    byId("recipe").selectedIndex = this.recipes.indexOf(this.text) + 1;
    byId("undo").disabled = !this.#versions.canUndo;
    byId("redo").disabled = !this.#versions.canRedo;
  }

  #showForm() {
    if (!byId("form").hidden && !this.#formTakesText()) this.#switchTo("JSON");
  }

  #formTakesText() {
    try {
      this.form.show(parse(this.text));
      return true;
    } catch {
      return false;
    }
  }

  #switchTo(mode) {
    if (mode === "Form" && !this.#formTakesText()) {
      const refusal = { pointer: "", detail: "The form needs valid JSON with a list of tensors." };
      this.report([refusal, ...this.#faults.filter(({ detail }) => detail !== refusal.detail)]);
      return false;
    }
    byId("form").hidden = mode !== "Form";
    this.#json.hidden = mode === "Form";
    this.#pressMode(mode);
    return true;
  }

  #goTo({ pointer, detail }) {
    if (!byId("form").hidden) {
      this.form.focus(pointer);
      return;
    }
    const box = this.#json;
    const [start, end] = isJson(box.value) ? spanOf(box.value, pointer) : spanOfSyntaxError(box.value, detail);
    // Browsers scroll to a caret when they give focus, but not to a selection.
    box.setSelectionRange(start, start);
    box.focus();
    box.setSelectionRange(start, end);
  }
}
