// One field of the form: its control, and the value that its text stands for.

import { h } from "./dom.js";
import { inline, parse } from "./json.js";

const HINTS = new Map([
  ["metadata", '{"key": "text"}'],
  ["data", "base64"],
  ["of", "an earlier name"],
  ["after", "earlier name"],
]);
const WIDE = ["name", "metadata", "values", "data", "of"];
// 4x10 is a shape, but 0x10 could be hexadecimal, so the server is left to refuse it.
const CROSSED = /^[1-9]\d*(\s*[x×]\s*\d+)+$/;
// 50,257 may be one number or two, and 000 is surely the end of one. Both stay whole, and the server asks.
const GROUPED = /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$|\d[,\s]0\d\d\b/;
const TYPING_PAUSE_MS = 1000;
let typing = {};

function scalar(text) {
  try {
    return parse(text);
  } catch {
    return text; // The server says what is wrong with it, or reads it, as it does "-inf".
  }
}

function list(text, name) {
  const items = text.replace(/^\s*[[(]|[\])]\s*$/g, "").trim();
  const parsed = scalar(`[${items}]`);
  // Brackets with no space inside them, as in [3,224,224], come from a program.
  const isCode = /["{[]/.test(items) || /^[[(]\S*$/.test(text.trim());
  if (isCode && Array.isArray(parsed)) return parsed;
  if (name === "shape" && CROSSED.test(items)) return items.split(/[\sx×]+/).map(scalar);
  const separator = items.includes(",") ? "," : /\s+/;
  const parts = items.split(/\s*,\s+|\s+,/).flatMap((run) => (GROUPED.test(run) ? [run] : run.split(separator)));
  return parts.filter(Boolean).map(scalar);
}

/** Names stay text even if they look like numbers. One that has a comma in it needs JSON's brackets and quotes. */
function names(text) {
  if (text.trim().startsWith("[")) return scalar(text);
  const parts = text.split(",").map((name) => name.trim());
  return parts.filter(Boolean);
}

function fromText(text, { name, options, required }) {
  const [{ type, items: item }] = options;
  if (item?.type === "string") return names(text);
  if (type === "array" && (text.trim() || required)) return list(text, name);
  if (text === "" || (type !== "string" && !text.trim())) return undefined;
  return type === "string" ? text : scalar(text);
}

function toText(value) {
  if (value === undefined || value === null) return "";
  if (!Array.isArray(value)) return typeof value === "string" ? value : inline(value);
  const needsJson = (item) => typeof item === "object" || /^[\s[]|[,\r\n]|\s$/.test(item);
  if (value.some(needsJson)) return inline(value);
  return value.length ? value.join(", ") : "[]";
}

/**
 * Chooses what is typed on a closed list. The browser forgets the letters when the form is drawn again,
 * and can stop at randint when rand is typed.
 */
function chooseTyped(event) {
  const { key, target, timeStamp } = event;
  if (!/^\w$/.test(key) || event.ctrlKey || event.metaKey || event.altKey) {
    if (key !== "Shift") typing = {};
    return;
  }
  event.preventDefault();
  const { pointer } = target.dataset;
  const goesOn = pointer === typing.pointer && timeStamp - typing.timeStamp < TYPING_PAUSE_MS;
  const word = (goesOn ? typing.word : "") + key.toLowerCase();
  typing = { pointer, timeStamp, word };
  const options = [...target.options];
  const option = options.find(({ text }) => text === word) ?? options.find(({ text }) => text.startsWith(word));
  if (!option || option.selected) return;
  option.selected = true;
  target.dispatchEvent(new Event("input"));
}

/** `edited` gets each new value, or undefined for a field that was cleared. */
export function control(field, value, pointer, edited) {
  const { name, label = name, options, required, usual, description } = field;
  const [{ type, examples, enum: members }] = options;
  const text = toText(value);
  const oninput = () => edited(fromText(input.value, field));
  const common = { name, "data-pointer": pointer, title: description, oninput, autocomplete: "off" };
  const choices = type === "boolean" ? ["true"] : members;
  const listed = choices && new Set([...(required ? [] : [""]), ...choices, text]);
  const blank = String(usual ?? (required ? "choose…" : "automatic"));
  const option = (choice) => h("option", { value: choice }, choice || blank);
  const suggestions = examples && h("datalist", { id: `examples${pointer}` }, examples.map(option));
  const typed = {
    placeholder: usual ?? HINTS.get(name),
    list: suggestions?.id,
    spellcheck: "false",
    autocapitalize: "off",
  };
  const input = listed
    ? h("select", { ...common, onkeydown: chooseTyped }, [...listed].map(option))
    : h("input", { ...common, ...typed });
  input.value = text;
  return h("label", { class: `field${WIDE.includes(name) ? " wide" : ""}` }, label, input, suggestions);
}
