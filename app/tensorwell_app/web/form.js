// The request as a form. Every field comes from the schema, so a new op needs no code here.

import { keepCaret } from "./caret.js";
import { byId, h, named, pager } from "./dom.js";
import { control } from "./fields.js";
import { step } from "./json.js";
import { Marks } from "./marks.js";
import { OpChanger } from "./ops.js";

const PAGE = 6;
const RANGE_LABELS = { start: "start (element)", stop: "stop (element)" };
const RANGE_HINT =
  "A range counts elements from 0, in row-major order before any split, and not rows or bytes. The element at stop is not included.";
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isListOfObjects = (value) => Array.isArray(value) && value.every(isObject);
const section = (title, isOpen, content) => h("details", { open: isOpen && "" }, h("summary", {}, title), content);

export class Form {
  #marks = new Marks(byId("form"));
  #find = byId("find-spec");
  #first = 0;
  #faults = [];
  #ops;

  constructor(schema, changed) {
    Object.assign(this, { schema, changed });
    this.#ops = new OpChanger(schema);
    this.#find.addEventListener("input", () => this.#list(0));
    byId("add").addEventListener("click", () => this.#add());
  }

  /** Throws if the request has no list of tensors. */
  show(request) {
    if (!isListOfObjects(request.tensors)) throw new TypeError("a tensor is not an object");
    const focused = document.activeElement.dataset.pointer;
    const putBack = focused && keepCaret(document.activeElement);
    this.#ops.handOver(this.request?.tensors ?? [], request.tensors);
    this.request = request;
    const settings = this.schema.fields(this.schema.root).filter(({ name }) => name !== "tensors");
    byId("settings").replaceChildren(this.#fields(settings, request, "", ["tensors", "$schema"]));
    this.#list(this.#first);
    if (focused) putBack(this.#reveal(focused));
  }

  rewind() {
    this.#find.value = "";
    this.#first = 0;
    this.#ops = new OpChanger(this.schema);
  }

  mark(faults) {
    this.#faults = faults;
    this.#marks.show(faults);
  }

  focus(pointer) {
    const index = Number(pointer.match(/^\/tensors\/(\d+)/)?.[1]);
    if (index >= 0) {
      if (!this.#found().includes(index)) this.#find.value = "";
      const place = Math.max(this.#found().indexOf(index), 0);
      this.#list(place - (place % PAGE));
    }
    this.#reveal(pointer);
  }

  /** Gives the focus to a field on this page of the form, and returns its control. */
  #reveal(pointer) {
    const place = this.#marks.nearest(pointer);
    place?.closest("details")?.setAttribute("open", "");
    const input = place?.querySelector("input, select, button") ?? place;
    input?.focus();
    return input;
  }

  #found() {
    const isWanted = named(this.#find.value);
    return this.request.tensors.flatMap((spec, index) => (isWanted(spec) ? [index] : []));
  }

  #list(first) {
    const { tensors } = this.request;
    this.#find.hidden = tensors.length <= PAGE && !this.#find.value;
    const found = this.#found();
    this.#first = first < found.length ? first : 0;
    byId("specs").replaceChildren(
      ...pager(this.#first, PAGE, found.length, (to) => this.#list(to)),
      ...found.slice(this.#first, this.#first + PAGE).map((index) => this.#tensor(tensors[index], index)),
    );
    if (this.#find.value && !found.length) byId("specs").append("No tensor has that name.");
    this.mark(this.#faults);
  }

  #add() {
    const { tensors } = this.request;
    let number = tensors.length;
    while (tensors.some(({ name }) => name === `t${number}`)) number += 1;
    tensors.push({ name: `t${number}`, op: [...this.schema.ops.keys()][0], shape: [4, 4] });
    this.#reshaped(`/tensors/${tensors.length - 1}/name`);
  }

  #remove(index) {
    this.request.tensors.splice(index, 1);
    this.#faults = [];
    this.#list(this.#first);
    (this.#marks.nearest(`/tensors/${index}/name`) ?? byId("add")).focus({ preventScroll: true });
    this.changed(this.request);
  }

  /** Draws the form again after an edit that adds or removes fields, with the focus at `pointer`. */
  #reshaped(pointer) {
    this.#faults = [];
    this.focus(pointer);
    this.changed(this.request);
  }

  #tensor(spec, index) {
    const model = this.schema.modelOf(spec);
    const opField = {
      options: [{ type: "string", enum: [...this.schema.ops.keys()] }],
      description: model.description,
    };
    const fields = this.schema.fields(model).map((f) => (f.name === "op" ? { ...f, ...opField } : f));
    // The second click of a double click lands on the next tensor's button.
    const onclick = ({ detail }) => detail > 1 || this.#remove(index);
    const button = h("button", { class: "plain", "aria-label": `Remove tensor ${index}`, onclick }, "Remove");
    return h(
      "fieldset",
      {},
      h("legend", {}, `Tensor ${index}`, button),
      this.#fields(fields, spec, `/tensors/${index}`),
    );
  }

  #fields(fields, values, at, elsewhere = [], edited = undefined) {
    // A field that the schema lacks is shown too, so that it can be seen and cleared.
    const known = [...elsewhere, ...fields.map(({ name }) => name)];
    const strays = Object.keys(values).filter((name) => !known.includes(name));
    const all = [...fields, ...strays.map((name) => ({ name, options: [{}] }))];
    const sections = all.map((field) => this.#section(field, values, at));
    return h(
      "div",
      { class: "fields", "data-pointer": at },
      all.filter((_, index) => !sections[index]).map((field) => this.#input(field, values, at, edited)),
      sections.some(Boolean) && h("div", { class: "sections" }, sections),
    );
  }

  /** A field that is folded away until it is used, or undefined for an ordinary one. */
  #section(field, values, at) {
    const { name, options } = field;
    if (options[0].properties) return this.#group(field, values, at);
    if (options[0].items?.$ref && isListOfObjects(values[name] ?? [])) return this.#ranges(field, values, at);
    if (name !== "hidden") return undefined;
    return section(name, Boolean(values[name]), h("div", { class: "fields" }, this.#input(field, values, at)));
  }

  #ranges({ name, options: [{ items }] }, values, at) {
    const [ranges, pointer] = [values[name] ?? [], at + step(name)];
    const fields = this.schema.fields(this.schema.resolve(items)).map((f) => ({ ...f, label: RANGE_LABELS[f.name] }));
    const become = (others, focused) => {
      values[name] = others;
      if (!others.length) delete values[name];
      this.#reshaped(focused);
    };
    const rows = ranges.map((range, index) => {
      const onclick = ({ detail }) => detail > 1 || become(ranges.toSpliced(index, 1), pointer);
      const row = this.#fields(fields, range, pointer + step(index));
      row.append(h("button", { class: "plain", "aria-label": `Remove range ${index}`, onclick }, "Remove"));
      return row;
    });
    const onclick = () => become([...ranges, {}], pointer + step(ranges.length));
    const parts = [h("p", { class: "quiet" }, RANGE_HINT), ...rows, h("button", { onclick }, "Add a range")];
    return section(name, ranges.length > 0, h("div", { class: "ranges", "data-pointer": pointer }, parts));
  }

  #group({ name, options: [model] }, values, at) {
    const own = isObject(values[name]) ? values[name] : {};
    const edited = () => {
      values[name] = own;
      if (!Object.keys(own).length) delete values[name];
    };
    return section(name, name in values, this.#fields(this.schema.fields(model), own, at + step(name), [], edited));
  }

  #input(field, values, at, edited) {
    const { name } = field;
    const pointer = at + step(name);
    return control(field, values[name], pointer, (value) => {
      if (/^\/tensors\/\d+\/op$/.test(pointer)) {
        this.#ops.change(values, value);
        this.#reshaped(pointer);
        return;
      }
      values[name] = value;
      if (value === undefined) delete values[name];
      edited?.();
      this.changed(this.request, pointer);
    });
  }
}
