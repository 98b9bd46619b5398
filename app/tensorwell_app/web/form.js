// The request as a form. Every field comes from the schema, so a new op needs no code here.

import { byId, h, named, pager } from "./dom.js";
import { control } from "./fields.js";
import { step } from "./json.js";

const PAGE = 6;
const RARE = ["hidden", "overwrite"];
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isGroup = (field) => field.options[0].properties !== undefined;
const section = (title, isOpen, content) => h("details", { open: isOpen && "" }, h("summary", {}, title), content);

export class Form {
  #container = byId("form");
  #find = byId("find-spec");
  #first = 0;
  #faults = [];
  #setAside = new WeakMap(); // For each spec, the fields that its earlier ops had.

  constructor(schema, changed) {
    Object.assign(this, { schema, changed });
    this.#find.addEventListener("input", () => this.#list(0));
    byId("add").addEventListener("click", () => this.#add());
  }

  /** Throws if the request has no list of tensors. */
  show(request) {
    if (!request.tensors.every(isObject)) throw new TypeError("a tensor is not an object");
    const focused = document.activeElement.dataset.pointer;
    this.request = request;
    const settings = this.schema.fields(this.schema.root).filter(({ name }) => name !== "tensors");
    byId("settings").replaceChildren(this.#fields(settings, request, "", ["tensors", "$schema"]));
    this.#list(this.#first);
    if (focused) this.#nearest(focused)?.focus();
  }

  rewind() {
    this.#find.value = "";
    this.#first = 0;
  }

  /** Marks the field that each fault's pointer names, or the nearest one around it. Nothing moves. */
  mark(faults) {
    this.#faults = faults;
    for (const place of this.#container.querySelectorAll("[aria-invalid]")) {
      Object.assign(place, { ariaInvalid: null, ariaDescription: null });
    }
    for (const { pointer, detail } of faults) {
      Object.assign(this.#nearest(pointer) ?? {}, { ariaInvalid: "true", ariaDescription: detail });
    }
  }

  focus(pointer) {
    const index = Number(pointer.match(/^\/tensors\/(\d+)/)?.[1]);
    if (index >= 0) {
      if (!this.#found().includes(index)) this.#find.value = "";
      const place = Math.max(this.#found().indexOf(index), 0);
      this.#list(place - (place % PAGE));
    }
    const place = this.#nearest(pointer);
    place?.closest("details")?.setAttribute("open", "");
    (place?.querySelector("input, select") ?? place)?.focus();
  }

  #nearest(pointer) {
    for (let at = pointer; at; at = at.slice(0, at.lastIndexOf("/"))) {
      const place = this.#container.querySelector(`[data-pointer="${CSS.escape(at)}"]`);
      if (place) return place;
    }
    return undefined;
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
    this.#faults = [];
    this.focus(`/tensors/${tensors.length - 1}/name`);
    this.changed(this.request);
  }

  #remove(index) {
    this.request.tensors.splice(index, 1);
    this.#faults = [];
    this.#list(this.#first);
    (this.#nearest(`/tensors/${index}/name`) ?? byId("add")).focus({ preventScroll: true });
    this.changed(this.request);
  }

  #changeOp(spec, at) {
    const all = { ...this.#setAside.get(spec), ...spec };
    const { properties } = this.#modelOf(spec);
    // One field can be a list in one op and a string in another.
    const fits = (name, value) => properties[name].type !== (Array.isArray(value) ? "string" : "array");
    const others = Object.entries(all).filter(
      ([name, value]) => !Object.hasOwn(properties, name) || !fits(name, value),
    );
    Object.assign(spec, all);
    for (const [name] of others) delete spec[name];
    this.#setAside.set(spec, Object.fromEntries(others));
    this.#faults = [];
    this.focus(`${at}/op`);
  }

  #modelOf({ op }) {
    const { ops } = this.schema;
    return ops.get(String(op).trim().toLowerCase()) ?? [...ops.values()][0];
  }

  #tensor(spec, index) {
    const model = this.#modelOf(spec);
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

  #fields(fields, values, at, elsewhere = [], edited = () => {}) {
    // A field that the schema lacks is shown too, so that it can be seen and cleared.
    const known = [...elsewhere, ...fields.map(({ name }) => name)];
    const strays = Object.keys(values).filter((name) => !known.includes(name));
    const all = [...fields, ...strays.map((name) => ({ name, options: [{}] }))];
    const input = (field) => this.#input(field, values, at, edited);
    const rare = all.filter(({ name }) => RARE.includes(name));
    const sections = all.filter(isGroup).map((field) => this.#group(field, values, at));
    const isUsed = rare.some(({ name }) => values[name]);
    if (rare.length) sections.push(section(RARE.join(", "), isUsed, h("div", { class: "fields" }, rare.map(input))));
    return h(
      "div",
      { class: "fields", "data-pointer": at },
      all.filter((field) => !isGroup(field) && !rare.includes(field)).map(input),
      sections.length > 0 && h("div", { class: "sections" }, sections),
    );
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
      values[name] = value;
      if (value === undefined) delete values[name];
      edited();
      const isOp = /^\/tensors\/\d+\/op$/.test(pointer);
      if (isOp) this.#changeOp(values, at);
      this.changed(this.request, isOp ? undefined : pointer);
    });
  }
}
